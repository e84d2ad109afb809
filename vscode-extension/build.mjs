// Packages the extension, with a wheel of this checkout inside, as ../dist/lsp-prover.vsix.
import { execFileSync } from "node:child_process";
import { mkdirSync, rmSync } from "node:fs";
import { createVSIX } from "@vscode/vsce";
import { build } from "esbuild";

rmSync("dist", { recursive: true, force: true });
mkdirSync("../dist", { recursive: true });
await build({
  entryPoints: ["src/extension.ts"],
  outfile: "dist/extension.js",
  bundle: true,
  minify: true,
  platform: "node",
  external: ["vscode"],
});
const wheel = ["-m", "pip", "wheel", "--quiet", "--disable-pip-version-check", "--no-deps", "--wheel-dir=dist", ".."];
execFileSync(process.platform === "win32" ? "python" : "python3", wheel, { stdio: "inherit" });
await createVSIX({
  packagePath: "../dist/lsp-prover.vsix",
  dependencies: false,
  allowMissingRepository: true,
  skipLicense: true,
});
