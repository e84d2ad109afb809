// Finds `lsp-prover`, or shows an error with the remedy.
import * as vscode from "vscode";
import { findExecutable } from "./executables";
import type { BundledServer } from "./bundledServer";
import { getConfiguredPath, SECTION } from "./settings";

/** It does not await the notification, which the user may ignore. The handler of a choice restarts the server. */
export async function findProgram(bundled: BundledServer, install: boolean): Promise<string | undefined> {
  const configured = getConfiguredPath();
  const program = configured ? findExecutable(configured) : (findExecutable("lsp-prover") ?? bundled.program);
  if (program) {
    return program;
  }
  if (configured) {
    const text = `The setting ${SECTION}.path names no program. Give the full path of lsp-prover, or clear it.`;
    void vscode.window.showErrorMessage(text, "Open Settings").then(handleChoice);
  } else if (install || bundled.wasInstalled) {
    try {
      await bundled.install();
      return bundled.program;
    } catch (error) {
      const text = `lsp-prover was not installed. ${error instanceof Error ? error.message : String(error)}`;
      void vscode.window.showErrorMessage(text, "Try Again", "Show Output").then(handleChoice);
    }
  } else {
    const text =
      "lsp-prover is not on the PATH. Install the copy that is bundled with this extension? " +
      "It goes into a private Python environment, and pip downloads its dependencies.";
    // Only an error notification stays visible until the user responds.
    void vscode.window.showErrorMessage(text, "Install", "Open Settings").then(handleChoice);
  }
  return undefined;
}

function handleChoice(choice: string | undefined): void {
  if (choice === "Install" || choice === "Try Again") {
    void vscode.commands.executeCommand("lsp-prover.restart", { install: true });
  } else if (choice === "Open Settings") {
    void vscode.commands.executeCommand("workbench.action.openSettings", `${SECTION}.path`);
  } else if (choice === "Show Output") {
    void vscode.commands.executeCommand("lsp-prover.showOutput");
  }
}
