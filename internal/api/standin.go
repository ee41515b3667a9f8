package api

// A stand-in is a file in a whole agent's view that takes the place of a shell which the agent finds without asking SHELL.
// It is a script that clawrun interprets, and its first line is: #!CLAWRUN StandInFlag AGENT REAL-PROGRAM.
const (
	StandInFlag = "--stand-in"
	// StandInDir has the stand-ins that an agent finds on PATH.
	StandInDir = AgentDir + "/stand-ins"
)
