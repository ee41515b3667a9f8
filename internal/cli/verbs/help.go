package verbs

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// tasks is the order of `clawrun --help`. Every verb belongs to one task.
var tasks = []struct{ title, verbs string }{
	{"Every day", "log show diff undo rollback"},
	{"Decide about a held command", "inbox approve reject wait"},
	{"Choose what commands may reach", "allow revoke grants profile browser"},
	{"Connect an agent", "agent supervise setup test mcp hook tell"},
	{"Review an agent's work", "verify timeline audit export"},
	{"Look after history and the daemon", "redo ps status stop gc fsck sync"},
	{"Get help", "doctor report help completion"},
}

// examples holds the examples of every verb. A line belongs to the verb that it starts with.
const examples = `clawrun log -n 10                   # the ten latest operations
clawrun log --since 2h --deleted    # what deleted something lately
clawrun log --held                  # what waits for your decision, and why
clawrun log -- src/main.go          # what changed that file
clawrun show 7f3a                   # what the operation with this ID did
clawrun diff 7f3a -- src/main.go    # how it changed one file
clawrun diff 7f3a --stat            # how many lines it changed in each file
clawrun undo                        # take back the last command
clawrun undo --run --dry-run        # list what undoing the agent's last run would change
rollback 7f3a                       # take back that operation, and keep the later ones
rollback 7f3a --path notes.md       # take back only its change to one file
rollback --to 7f3a                  # return to the state just after it
clawrun redo                        # bring back what the last undo took away
clawrun inbox                       # see and answer holds as they arrive
clawrun approve 7f3a                # apply the changes that were held
clawrun approve 7f3a --merge        # and keep your own edits of the same files
clawrun approve 7f3a --always=8h    # and do not ask about this command for 8 hours
clawrun reject 7f3a 2c6d            # throw the changes of both away
clawrun reject 7f3a --reason 'keep the logs'
clawrun wait 7f3a                   # return as soon as the user has answered
clawrun wait 7f3a --timeout 90s
clawrun allow port 6379             # let commands reach your local Redis
clawrun allow database postgres://localhost/app   # let them use a PostgreSQL database, with undo
clawrun allow path ~/data --read    # let them read a hidden directory
clawrun revoke port 6379            # close that port to them again
clawrun grants --all                # the grants of every workspace
clawrun profile list
clawrun profile show strict
clawrun profile check .clawrun.toml
clawrun browser open http://localhost:5173
clawrun browser status --json
clawrun browser close
clawrun browser restart --headless
clawrun browser clean
clawrun browser fetch_page https://example.com
clawrun browser search_web overlayfs whiteout
clawrun browser inspect_page http://localhost:5173
clawrun browser read_console http://localhost:5173
clawrun browser extract_fields http://localhost:5173 --field Price
clawrun browser expand_readonly --target 'Load more'
clawrun browser screenshot http://localhost:5173 -o page.png
clawrun browser fill_form http://localhost:5173/signup --set Name=Test
clawrun browser download https://example.com/report.pdf
clawrun agent claude                # start Claude Code inside the sandbox
clawrun agent --profile strict codex
clawrun supervise --task 'fix the failing test' -- clawrun agent claude -p {}
clawrun supervise --task 'write the total to sum.txt' --contract checks.toml --timeout 20m --retry-with './agent --model large {}' -- ./agent {}
clawrun setup claude                # make clawrun the shell of Claude Code
clawrun setup claude --remove       # take that back
clawrun test -- claude -p {} --allowedTools Bash,Read,Edit
clawrun mcp --workspace ~/project   # the command to put in an agent's MCP settings
clawrun hook claude < event.json    # answer one saved event, as the agent would ask
clawrun tell request < prompt.txt   # give the run in CLAWRUN_RUN the user's words
clawrun tell output fetch < page    # and what one of its tools returned
clawrun verify --task 'write the total to sum.txt' --contract checks.toml
clawrun sync s3://records/team      # send what is new
clawrun sync file:///srv/record --anonymize
clawrun timeline -o run.html        # this workspace's latest run
clawrun audit --since 7d            # the last week of every agent's transcripts
clawrun export > history.jsonl
clawrun ps                          # find a dev server that an agent left running
clawrun status --json
clawrun stop                        # the next command starts the daemon again
clawrun gc --older-than 12h --dry-run
clawrun fsck                        # after a disk error, see what can still be rolled back
clawrun fsck --from s3://team/log   # has anyone tampered with the team's record?
clawrun doctor                      # start here when a command does not run
clawrun report -o report.txt        # a file to attach to a bug report
`

// withExamples gives a command, and all the commands below it, their lines of examples.
func withExamples(verb *cobra.Command) *cobra.Command {
	if verb.Example == "" {
		name := strings.TrimPrefix(verb.CommandPath(), "clawrun ") + " "
		for line := range strings.SplitSeq(examples, "\n") {
			if strings.HasPrefix(strings.TrimPrefix(line, "clawrun ")+" ", name) {
				verb.Example += "\n  " + line
			}
		}
		verb.Example = strings.TrimPrefix(verb.Example, "\n")
	}
	for _, below := range verb.Commands() {
		withExamples(below)
	}
	return verb
}

// printOverview prints `clawrun --help`. The verbs of the first task each come with an example.
func printOverview(root *cobra.Command) {
	out := root.OutOrStdout()
	fmt.Fprintln(out, root.Long)
	for i, task := range tasks {
		fmt.Fprintf(out, "\n%s:\n", task.title)
		for name := range strings.FieldsSeq(task.verbs) {
			verb, _, _ := root.Find([]string{name}) // A test checks that each name is a verb.
			fmt.Fprintf(out, "  %-11s %s\n", name, verb.Short)
			if example, _, _ := strings.Cut(verb.Example, "\n"); i == 0 {
				fmt.Fprintf(out, "  %-11s %s\n", "", example)
			}
		}
	}
	fmt.Fprintf(out, "\nFlags for running a command:\n%s\n`clawrun VERB --help` has each verb's flags and examples.\n", root.Flags().FlagUsages())
}
