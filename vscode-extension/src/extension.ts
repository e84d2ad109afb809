// Registers the commands, the status bar and the settings listener.
import * as vscode from "vscode";
import { listHoles } from "./holeList";
import { Server } from "./server";
import { SECTION } from "./settings";
import { StatusBar } from "./statusBar";

let activeServer: Server | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const output = vscode.window.createOutputChannel("lsp-prover", { log: true });
  const server = (activeServer = new Server(context, output));

  const createHandler = (command: string, atCursor: boolean) => async () => {
    const editor = vscode.window.activeTextEditor;
    if (editor) {
      const { line, character } = editor.selection.active;
      await server.executeCommand(command, editor.document, atCursor ? { position: { line, character } } : {});
    }
  };
  const commands: Record<string, () => unknown> = {
    apply: createHandler("lspProver.apply", true),
    applyAll: createHandler("lspProver.applyAll", false),
    search: createHandler("lspProver.search", true),
    searchFile: createHandler("lspProver.search", false),
    searchLonger: createHandler("lspProver.searchLonger", true),
    stop: createHandler("lspProver.stop", false),
    next: createHandler("lspProver.next", true),
    repair: createHandler("lspProver.repair", true),
    shorten: createHandler("lspProver.shorten", true),
    listHoles: () => listHoles(server),
    restart: (options?: { install?: boolean }) => server.restart(options?.install),
    showOutput: () => output.show(true),
  };

  context.subscriptions.push(
    output,
    new StatusBar(server),
    ...Object.entries(commands).map(([name, run]) => vscode.commands.registerCommand(`lsp-prover.${name}`, run)),
    vscode.workspace.onDidChangeConfiguration(async (change) => {
      if (change.affectsConfiguration(`${SECTION}.path`)) {
        await server.restart();
      } else if (change.affectsConfiguration(SECTION)) {
        await server.sendSettings();
      }
    }),
  );
  void server.restart();
}

export async function deactivate(): Promise<void> {
  await activeServer?.stop();
}
