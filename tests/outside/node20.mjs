// The conformance suite imports fs.globSync, which came with Node 22 and which its server scenarios never call.
// Given to `node --import`, this lets it load on Node 20.
import { register } from "node:module";
import { isMainThread } from "node:worker_threads";

const FS = 'export * from "node:fs"; export { default } from "node:fs"; export const globSync = undefined;';

export function resolve(specifier, context, next) {
  return next(specifier === "fs" ? `data:text/javascript,${encodeURIComponent(FS)}` : specifier, context);
}

if (isMainThread) register(import.meta.url);
