// Usage: node bundle.mjs BUNDLER SOURCE_DIRECTORY OUTPUT_DIRECTORY NODE_MODULES...
// Bundles and minifies every generated module. esbuild includes the runtime libraries, and webpack imports them.
import { globSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, isAbsolute, join } from "node:path";
import { promisify } from "node:util";

const [bundler, sourceDirectory, outputDirectory, ...nodePaths] = process.argv.slice(2);
const require = createRequire(join(nodePaths.at(-1), "/"));
const esbuild = require("esbuild");

// Strips types, and lists the exports of each module.
const moduleDirectory = `${outputDirectory}-modules`;
const { metafile } = await esbuild.build({
  entryPoints: globSync(join(sourceDirectory, "**/*.{js,ts}")),
  outbase: sourceDirectory,
  outdir: moduleDirectory,
  absWorkingDir: dirname(moduleDirectory),
  metafile: true,
});

// Like an application, the entry point uses exports without exporting them, so a minifier may remove their names.
const statements = Object.entries(metafile.outputs).map(([path, { exports }], index) => {
  const specifier = JSON.stringify(`../${path}`);
  if (exports.length === 0) return `console.log(require(${specifier}));`;
  const references = exports.map((name) => `module${index}.${name}`);
  return `import * as module${index} from ${specifier}; console.log(${references.join()});`;
});
const entry = join(moduleDirectory, "entry.js");
writeFileSync(entry, statements.join("\n"));
// Without a "type", bundlers detect the module format of each file.
writeFileSync(join(moduleDirectory, "package.json"), "{}");

if (bundler === "esbuild") {
  const options = { bundle: true, minify: true, platform: "node", external: ["@grpc/grpc-js", "grpc", "rxjs"] };
  await esbuild.build({ ...options, entryPoints: [entry], outdir: outputDirectory, nodePaths });
} else {
  const stats = await promisify(require("webpack"))({
    mode: "production",
    target: "node",
    entry,
    output: { path: outputDirectory },
    optimization: { concatenateModules: bundler === "webpack-concatenated" },
    externals: async ({ request }) => (request.startsWith(".") || isAbsolute(request) ? undefined : `commonjs ${request}`),
  });
  if (stats.hasErrors()) throw new Error(stats.toString());
}
