// The active file's counts.
import * as vscode from "vscode";
import { LEAN_FILES, type Server } from "./server";
import type { HoleState } from "./status";

export class StatusBar implements vscode.Disposable {
  private readonly item = vscode.window.createStatusBarItem("status", vscode.StatusBarAlignment.Right, 1000);
  private readonly listeners: vscode.Disposable[];

  constructor(private readonly server: Server) {
    this.item.name = "lsp-prover";
    const events: vscode.Event<unknown>[] = [
      server.onDidChange,
      vscode.window.onDidChangeActiveTextEditor,
      // This is also how a change of language is announced.
      vscode.workspace.onDidOpenTextDocument,
    ];
    this.listeners = events.map((event) => event(() => this.updateItem()));
  }

  dispose(): void {
    vscode.Disposable.from(this.item, ...this.listeners).dispose();
  }

  private updateItem(): void {
    const document = vscode.window.activeTextEditor?.document;
    if (!document || !vscode.languages.match(LEAN_FILES, document)) {
      return this.item.hide();
    }
    const status = this.server.getStatus(document);
    const holes = status?.holes.filter((hole) => hole.state !== "skipped") ?? [];
    const countStates = (...states: HoleState[]) => holes.filter((hole) => states.includes(hole.state)).length;
    if (this.server.state === "stopped") {
      this.showItem("$(warning) lsp-prover", "lsp-prover is not running. Click to start it.", "restart");
    } else if (status?.error) {
      this.showItem("$(warning) lsp-prover", status.error, "showOutput");
    } else if (status?.excluded) {
      this.showItem("$(circle-slash) lsp-prover: excluded", "This file is not searched", "showOutput");
    } else if (holes.length) {
      // While the file is being read, its later holes are not counted yet.
      const icon = status?.activity || countStates("queued", "searching", "checking") ? "loading~spin" : "lightbulb";
      const refuted = countStates("refuted") ? `, ${countStates("refuted")} false` : "";
      const text = `$(${icon}) ${countStates("proved")}/${holes.length} proved${refuted}`;
      this.showItem(text, "lsp-prover: list the holes", "listHoles");
    } else if (status?.unread) {
      this.showItem(`$(search) ${status.unread} not searched`, "lsp-prover: search the whole file", "searchFile");
    } else if (!status || status.activity) {
      // Each keystroke reloads the file, so showing that activity would make the item flicker.
      const activitySuffix = status?.activity && status.activity !== "Reading the file" ? `: ${status.activity}` : "";
      this.showItem(`$(loading~spin) lsp-prover${activitySuffix}`, status?.activity ?? "Starting", "showOutput");
    } else {
      this.showItem("$(check) lsp-prover", "No hole to search in this file", "showOutput");
    }
  }

  private showItem(text: string, tooltip: string, command: string): void {
    Object.assign(this.item, { text, tooltip, command: `lsp-prover.${command}` });
    this.item.show();
  }
}
