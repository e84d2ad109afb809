// The settings that are sent to the server.
import * as vscode from "vscode";

export const SECTION = "lspProver";

interface Manifest {
  contributes: { configuration: { properties: Record<string, { scope?: string }> } };
}

/** Only those that the user set: a default, if sent, would override the project's `lsp-prover.toml`. */
export function getUserSettings(extension: vscode.Extension<unknown>): Record<string, unknown> {
  const configured: Record<string, unknown> = {};
  for (const [name, { scope }] of Object.entries((extension.packageJSON as Manifest).contributes.configuration.properties)) {
    const values = vscode.workspace.getConfiguration().inspect(name);
    const value = scope === "machine" ? values?.globalValue : (values?.workspaceValue ?? values?.globalValue);
    if (value !== undefined && name !== `${SECTION}.path`) {
      configured[name.slice(SECTION.length + 1)] = value;
    }
  }
  return configured;
}

export function getConfiguredPath(): string {
  return vscode.workspace.getConfiguration(SECTION).inspect<string>("path")?.globalValue?.trim() ?? "";
}
