// Repairing and shortening take seconds, so they show a notification from which they can be cancelled.
import * as vscode from "vscode";
import { ExecuteCommandRequest, type ExecuteCommandParams, type LanguageClient } from "vscode-languageclient/node";

/** The notification's title, by command. */
export const REPAIR_TITLES = new Map([
  ["lspProver.repair", "Repairing the proof"],
  ["lspProver.shorten", "Shortening the proof"],
]);

export async function runRepair(client: LanguageClient, params: ExecuteCommandParams): Promise<void> {
  const title = REPAIR_TITLES.get(params.command) ?? "";
  const options = { location: vscode.ProgressLocation.Notification, title, cancellable: true };
  await vscode.window.withProgress(options, async (_, token) => {
    try {
      await client.sendRequest(ExecuteCommandRequest.type, params, token);
    } catch (error) {
      if (!token.isCancellationRequested) {
        throw error;
      }
    }
  });
}
