// Gemini CLI skips the administrator's settings and policies unless root owns them, and a task
// cannot see that it does. This gives back their owner to the paths that are root's outside.
const fs = require("node:fs");
const rootsOwn = new Set(ROOTS_OWN);

function withOwner(path, stats) {
  if (stats && rootsOwn.has(path)) stats.uid = 0;
  return stats;
}

for (const name of ["stat", "lstat"]) {
  const sync = fs[`${name}Sync`];
  const promised = fs.promises[name];
  fs[`${name}Sync`] = (path, options) => withOwner(path, sync(path, options));
  fs.promises[name] = async (path, options) => withOwner(path, await promised(path, options));
}
require("node:module").syncBuiltinESMExports();
