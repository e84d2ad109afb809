// The server's `lspProver/status` notification.
export type HoleState =
  | "queued"
  | "searching"
  | "checking"
  | "proved"
  | "conditional"
  | "refuted"
  | "gave up"
  | "idle"
  | "skipped"
  | "unreached";

export interface Hole {
  id: number;
  position: { line: number; character: number };
  declaration: string | null;
  state: HoleState;
  summary: string;
}

export interface FileStatus {
  uri: string;
  holes: Hole[];
  /** How many `sorry`s Lean does not elaborate until a search is requested. */
  unread: number;
  /** Whether a setting or a comment keeps the file from being searched. */
  excluded: boolean;
  activity: string;
  error: string | null;
}
