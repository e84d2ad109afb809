// The wheel bundled with the extension, and the Python environment that it is installed into.
import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import * as path from "node:path";
import { createInterface } from "node:readline";
import * as vscode from "vscode";
import { findExecutable } from "./executables";

const PYTHONS = ["python3", "python", "python3.15", "py"];

export class BundledServer {
  private readonly environment: string;
  private readonly scripts: string;
  private readonly digestFile: string;
  private readonly wheel: string;

  constructor(
    context: vscode.ExtensionContext,
    private readonly output: vscode.LogOutputChannel,
  ) {
    this.environment = path.join(context.globalStorageUri.fsPath, "environment");
    this.scripts = path.join(this.environment, process.platform === "win32" ? "Scripts" : "bin");
    this.digestFile = path.join(this.environment, "installed");
    const dist = context.asAbsolutePath("dist");
    this.wheel = path.join(dist, readdirSync(dist).find((name) => name.endsWith(".whl")) ?? "");
  }

  /** Whether the user has installed this or an earlier version. */
  get wasInstalled(): boolean {
    return existsSync(this.digestFile);
  }

  /** The program, if this version is installed and its Python is still there. */
  get program(): string | undefined {
    const isCurrent = this.wasInstalled && readFileSync(this.digestFile, "utf8") === this.computeDigest();
    const hasPython = isCurrent && findExecutable(path.join(this.scripts, "python"));
    return hasPython ? findExecutable(path.join(this.scripts, "lsp-prover")) : undefined;
  }

  /** Resolves without a program if it is cancelled, and on failure throws an error whose message is for the user. */
  async install(): Promise<void> {
    const options = { location: vscode.ProgressLocation.Notification, title: "Installing lsp-prover", cancellable: true };
    await vscode.window.withProgress(options, async (progress, cancellation) => {
      const runStep = (program: string, ...args: string[]) => this.runPython(program, args, progress, cancellation);
      const throwUnlessCancelled = (reason: string) => {
        if (!cancellation.isCancellationRequested) {
          throw new Error(reason);
        }
      };
      let python: string | undefined;
      for (const candidate of PYTHONS.map(findExecutable)) {
        if (!python && candidate && (await runStep(candidate, "-c", "import sys; sys.exit(sys.version_info < (3, 15))"))) {
          python = candidate;
        }
      }
      if (!python) {
        return throwUnlessCancelled("It needs Python 3.15 or newer on the PATH. Install that from python.org, and try again.");
      }
      progress.report({ message: "Making a Python environment" });
      if (!(await runStep(python, "-m", "venv", "--clear", this.environment))) {
        return throwUnlessCancelled("Python could not make an environment. On Debian or Ubuntu, install python3-venv.");
      }
      const pip = ["-m", "pip", "install", "--disable-pip-version-check", "--no-input", this.wheel];
      if (!(await runStep(path.join(this.scripts, "python"), ...pip))) {
        return throwUnlessCancelled("pip could not fetch its dependencies. Check your connection, and try again.");
      }
      writeFileSync(this.digestFile, this.computeDigest());
    });
  }

  private computeDigest(): string {
    return createHash("sha256").update(readFileSync(this.wheel)).digest("hex");
  }

  private runPython(
    python: string,
    args: string[],
    progress: vscode.Progress<{ message: string }>,
    cancellation: vscode.CancellationToken,
  ): Promise<boolean> {
    this.output.info([python, ...args].join(" "));
    // Isolated, or a `pip.py` in the working directory would be what runs.
    const child = spawn(python, ["-I", ...args], { stdio: ["ignore", "pipe", "pipe"], windowsHide: true });
    const cancellationListener = cancellation.onCancellationRequested(() => child.kill());
    for (const input of [child.stdout, child.stderr]) {
      createInterface({ input }).on("line", (line) => {
        this.output.info(line);
        const step = /^(Collecting [\w.-]+|Installing collected packages)/.exec(line);
        if (step) {
          progress.report({ message: step[0] });
        }
      });
    }
    return new Promise<boolean>((resolve) => {
      child.on("error", (error) => this.output.error(error));
      child.on("close", (code) => resolve(code === 0));
    }).finally(() => cancellationListener.dispose());
  }
}
