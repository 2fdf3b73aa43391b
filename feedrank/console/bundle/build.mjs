// Rebuilds static/vendor from npm: node feedrank/console/bundle/build.mjs
// package.json pins every package, also the indirect ones, so no lock file is needed.
import { execSync } from "node:child_process";
import { copyFileSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";

const here = import.meta.dirname;
const vendor = join(here, "..", "static", "vendor");
const folder = mkdtempSync(join(tmpdir(), "feedrank-console-"));
const manifestIn = (path) => JSON.parse(readFileSync(join(path, "package.json")));

function licenceOf(name) {
  const path = join(folder, "node_modules", name);
  const { version } = manifestIn(path);
  if (manifestIn(here).dependencies[name] !== version) throw new Error(`pin ${name} at ${version} in package.json`);
  const file = readdirSync(path).find((each) => /^licen[cs]e/i.test(each));
  return `${name} ${version}\n\n${readFileSync(join(path, file), "utf8").trim()}\n`;
}

try {
  for (const name of ["package.json", "libraries.js"]) copyFileSync(join(here, name), join(folder, name));
  execSync("npm install --ignore-scripts --no-package-lock --no-audit --no-fund", { cwd: folder, stdio: "inherit" });
  const { metafile } = await createRequire(join(folder, "package.json"))("esbuild").build({
    absWorkingDir: folder,
    entryPoints: ["libraries.js"],
    outfile: join(vendor, "libraries.js"),
    banner: { js: "// Built by bundle/build.mjs. The licences are in LICENSES.txt." },
    bundle: true,
    minify: true,
    format: "esm",
    metafile: true,
  });
  const names = Object.keys(metafile.inputs).flatMap((path) => path.match(/(?<=node_modules\/)(@[^/]+\/)?[^/]+/)?.[0] ?? []);
  const licences = [...new Set(names)].sort().map(licenceOf);
  writeFileSync(join(vendor, "LICENSES.txt"), licences.join(`\n${"-".repeat(78)}\n\n`));
} finally {
  rmSync(folder, { recursive: true });
}
