// Finds programs as a shell would.
import { accessSync, constants, statSync } from "node:fs";
import { homedir } from "node:os";
import * as path from "node:path";

/** A name is looked up on the PATH. Nothing is relative to the working directory, which may be an untrusted project. */
export function findExecutable(name: string): string | undefined {
  const expanded = name.replace(/^~(?=[/\\])/, homedir);
  const directories = (process.env["PATH"] ?? "").split(path.delimiter);
  const files = path.basename(expanded) === expanded ? directories.map((directory) => path.join(directory, name)) : [expanded];
  return files
    .filter((file) => path.isAbsolute(file))
    .flatMap((file) => (process.platform === "win32" ? [`${file}.exe`, file] : [file]))
    .find(isExecutable);
}

function isExecutable(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}
