// The language server's process, and the last status of each file.
import * as vscode from "vscode";
import {
  DidChangeConfigurationNotification,
  DidChangeTextDocumentNotification,
  ExecuteCommandRequest,
  LanguageClient,
  RevealOutputChannelOn,
  State,
} from "vscode-languageclient/node";
import { BundledServer } from "./bundledServer";
import { findProgram } from "./program";
import { REPAIR_TITLES, runRepair } from "./repair";
import { getUserSettings, SECTION } from "./settings";
import type { FileStatus } from "./status";

export const LEAN_FILES = ["lean4", "lean"].flatMap((language) =>
  ["file", "untitled"].map((scheme) => ({ language, scheme })),
);
/** A longer file is not sent at each keystroke. */
const SHORT_FILE_LINES = 5000;

export class Server {
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChange = this.changed.event;
  private readonly files = new Map<string, FileStatus>();
  private readonly bundled: BundledServer;
  private client: LanguageClient | undefined;
  private restarts = Promise.resolve();
  private isStarting = false;

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly output: vscode.LogOutputChannel,
  ) {
    this.bundled = new BundledServer(context, output);
    context.subscriptions.push(vscode.workspace.onDidCloseTextDocument(({ uri }) => this.files.delete(uri.toString())));
  }

  get state(): "starting" | "running" | "stopped" {
    if (this.isStarting || this.client?.state === State.Starting) {
      return "starting";
    }
    return this.client?.isRunning() ? "running" : "stopped";
  }

  getStatus(document: vscode.TextDocument): FileStatus | undefined {
    return this.files.get(document.uri.toString());
  }

  /** Restarts are serialized, so that at most one server runs. */
  restart(install = false): Promise<void> {
    this.restarts = this.restarts.then(async () => {
      this.isStarting = true;
      this.changed.fire();
      try {
        await this.stop();
        const program = await findProgram(this.bundled, install);
        if (program) {
          await this.startClient(program);
        }
      } catch (error) {
        this.output.error(String(error));
      } finally {
        this.isStarting = false;
        this.changed.fire();
      }
    });
    return this.restarts;
  }

  async stop(): Promise<void> {
    const client = this.client;
    this.client = undefined;
    await client?.dispose().catch((error: unknown) => this.output.warn(String(error)));
  }

  async sendSettings(): Promise<void> {
    await this.restarts;
    if (this.client?.isRunning()) {
      const settings = { [SECTION]: getUserSettings(this.context.extension) };
      await this.client.sendNotification(DidChangeConfigurationNotification.type, { settings });
    }
  }

  async executeCommand(command: string, document: vscode.TextDocument, target: object = {}): Promise<void> {
    await this.restarts;
    if (this.state === "stopped") {
      await this.restart();
    } else if (this.client?.isRunning()) {
      const params = { command, arguments: [{ uri: document.uri.toString(), ...target }] };
      await (REPAIR_TITLES.has(command)
        ? runRepair(this.client, params)
        : this.client.sendRequest(ExecuteCommandRequest.type, params));
    }
  }

  private async startClient(program: string): Promise<void> {
    this.output.info(`Starting ${program}`);
    const client: LanguageClient = new LanguageClient(
      SECTION,
      "lsp-prover",
      { command: program, args: ["serve"] },
      {
        documentSelector: LEAN_FILES,
        outputChannel: this.output,
        revealOutputChannelOn: RevealOutputChannelOn.Never,
        initializationOptions: () => getUserSettings(this.context.extension),
        middleware: {
          executeCommand: (command, args, next) =>
            REPAIR_TITLES.has(command) ? runRepair(client, { command, arguments: args }) : next(command, args),
          // The library delays a full-text change by 250 ms, which is longer than most proofs take.
          didChange: (event, next) =>
            event.document.lineCount > SHORT_FILE_LINES
              ? next(event)
              : client.sendNotification(
                  DidChangeTextDocumentNotification.type,
                  client.code2ProtocolConverter.asChangeTextDocumentParams(event.document),
                ),
        },
      },
    );
    client.registerFeature({
      fillClientCapabilities: (capabilities) => {
        capabilities.experimental = { lspProverStatus: true };
        // The status bar item already shows the progress.
        capabilities.window = { ...capabilities.window, workDoneProgress: false };
      },
      initialize: () => {},
      getState: () => ({ kind: "static" }),
      clear: () => {},
    });
    client.onNotification("lspProver/status", (status: FileStatus) => {
      if (status.error && status.error !== this.files.get(status.uri)?.error) {
        this.output.error(status.error);
      }
      this.files.set(status.uri, status);
      this.changed.fire();
    });
    client.onDidChangeState(({ newState }) => {
      if (newState !== State.Running) {
        this.files.clear();
      }
      this.changed.fire();
    });
    this.client = client;
    await client.start();
  }
}
