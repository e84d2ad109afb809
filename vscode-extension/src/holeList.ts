// The list that a click on the status bar opens.
import * as vscode from "vscode";
import type { Server } from "./server";
import type { Hole, HoleState } from "./status";

const ICONS: Record<HoleState, string> = {
  queued: "clock",
  searching: "search",
  checking: "sync",
  proved: "check",
  conditional: "link",
  refuted: "warning",
  "gave up": "circle-slash",
  idle: "debug-pause",
  skipped: "debug-step-over",
  unreached: "error",
};

export async function listHoles(server: Server): Promise<void> {
  const editor = vscode.window.activeTextEditor;
  if (!editor) {
    return;
  }
  const holes = server.getStatus(editor.document)?.holes ?? [];
  const items: (vscode.QuickPickItem & { hole?: Hole })[] = holes.map((hole) => ({
    label: `$(${ICONS[hole.state]}) ${escapeIcons(hole.declaration ?? "example")}`,
    description: `line ${hole.position.line + 1}`,
    detail: escapeIcons(hole.summary),
    hole,
  }));
  const provedCount = holes.filter((hole) => hole.state === "proved").length;
  if (provedCount) {
    items.push({ label: "", kind: vscode.QuickPickItemKind.Separator });
    items.push({ label: `$(check-all) Fill every proved hole in the file (${provedCount})` });
  }
  const placeHolder = holes.length ? "Go to a hole" : "No hole is known in this file";
  const picked = await vscode.window.showQuickPick(items, { placeHolder, matchOnDetail: true });
  if (picked?.hole) {
    const { line, character } = picked.hole.position;
    // This also moves the focus from the status bar, so that key bindings reach the editor.
    const selection = new vscode.Range(line, character, line, character);
    await vscode.window.showTextDocument(editor.document, { selection, viewColumn: editor.viewColumn });
  } else if (picked) {
    await server.executeCommand("lspProver.applyAll", editor.document);
  }
}

/** VS Code draws `$(name)` as an icon, and Lean's quotations are written that way. */
function escapeIcons(text: string): string {
  return text.replaceAll("$(", "$\u200b(");
}
