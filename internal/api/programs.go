package api

// HelperProgram is installed beside clawrund. It launches the daemon, and is each task's shim and init.
const HelperProgram = "clawrun-helper"
