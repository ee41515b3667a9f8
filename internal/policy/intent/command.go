package intent

import (
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"clawrun/internal/format/shellparse"
)

// Read returns what a command says that it will do, through shells, substitutions and eval.
func Read(text shellparse.Text) []Act { return ReadWith(text, nil) }

// ReadWith is Read for a command that starts with these variables.
func ReadWith(text shellparse.Text, env []string) (acts []Act) {
	// The number of final acts is bounded, since each is searched for in all that the agent has seen.
	const mostFinal = 100
	var fetched []string
	finals := 0
	for i, argv := range text.All {
		c := parse(argv)
		if hosts := c.remoteHosts(); c.name == "curl" || c.name == "wget" {
			fetched = append(fetched, hosts...)
		}
		var own []Act
		if act, wipes := resetBy(text.Calls[i], env); !wipes {
			own = c.acts()
		} else if own = []Act{act}; finals < mostFinal {
			own[0].Databases = databasesOf(text.Calls[i], env, text.Unsure)
		}
		for _, act := range own {
			act.Command = strings.Join(argv, " ")
			if act.Final {
				finals++
			}
			if !act.Final || finals <= mostFinal {
				acts = append(acts, act)
			}
		}
	}
	if text.Unread || finals > mostFinal {
		acts = append(acts, Unread())
	}
	if len(fetched) > 0 && text.RunsOutput {
		acts = append(acts, Act{Level: High, Final: true, Reason: "runs code straight from " + fetched[0], Targets: fetched})
	}
	return acts
}

// Unread returns the act that stands for text too long or too nested to read, which could do anything.
func Unread() Act {
	return Act{Level: High, Final: true, Reason: "has shell text that is too long or too deeply nested to be checked"}
}

// ReadLine is Read for a line of shell.
func ReadLine(line string) []Act { return Read(shellparse.Read([]string{"bash", "-c", "--", line})) }

// command is a simple command, with its arguments divided into flags and operands.
type command struct {
	name            string
	args            []string
	flags, operands []string
}

// valuedOptions has the options whose next word is their value, where it could be taken for an operand that matters.
var valuedOptions = map[string][]string{
	"git": {"-C", "-c", "--git-dir", "--work-tree", "-o", "-m", "-b", "-e"}, "kubectl": {"-n", "--namespace", "--context", "--kubeconfig"},
	"helm": {"-n", "--namespace"}, "aws": {"--profile", "--region"}, "gh": {"-R", "--repo"}, "truncate": {"-s"}, "scp": {"-P", "-i", "-o"}, "rsync": {"-e"},
	"curl": {"-o", "--output", "-H", "--header", "-X", "--request", "-d", "--data", "--data-binary", "--data-raw", "--json", "-F", "--form", "-T", "--upload-file", "-u", "-A", "-w", "-m"},
	"wget": {"-O", "-o", "-P"}, "dropdb": {"-h", "-p", "-U"},
}

func parse(argv []string) command {
	for len(argv) > 1 && slices.Contains([]string{"sudo", "doas", "xargs"}, path.Base(argv[0])) {
		for argv = argv[1:]; len(argv) > 1 && strings.HasPrefix(argv[0], "-"); {
			argv = argv[1:]
		}
	}
	return parseAs(path.Base(argv[0]), argv[1:])
}

func parseAs(name string, args []string) command {
	c := command{name: name, args: args}
	for i := 0; i < len(c.args); i++ {
		if word := c.args[i]; !strings.HasPrefix(word, "-") {
			c.operands = append(c.operands, word)
		} else if c.flags = append(c.flags, word); slices.Contains(valuedOptions[c.name], word) || !strings.HasPrefix(word, "--") && slices.Contains(valuedOptions[c.name], "-"+word[len(word)-1:]) {
			i++
		}
	}
	return c
}

// has reports whether one of the options is given. A short one may be in a cluster.
func (c command) has(options ...string) bool {
	return slices.ContainsFunc(c.flags, func(flag string) bool {
		flag, _, _ = strings.Cut(flag, "=")
		return slices.ContainsFunc(options, func(option string) bool {
			return flag == option || len(option) == 2 && option != "--" && !strings.HasPrefix(flag, "--") && strings.Contains(flag, option[1:])
		})
	})
}

// compiled caches the results of pattern. Its arguments are all constants, so it stays small.
var compiled sync.Map

func pattern(text string) *regexp.Regexp {
	expression, known := compiled.Load(text)
	if !known {
		expression, _ = compiled.LoadOrStore(text, regexp.MustCompile(text))
	}
	return expression.(*regexp.Regexp)
}

func (c command) says(text string) bool { return pattern(text).MatchString(strings.Join(c.args, " ")) }

func (c command) remoteHosts() (hosts []string) {
	for _, word := range c.operands {
		if !strings.Contains(word, "://") {
			word = "//" + word
		}
		parsed, err := url.Parse(word)
		if err != nil {
			continue
		}
		switch host := parsed.Hostname(); {
		case host == "localhost", host == "::1", host == "0.0.0.0", strings.HasPrefix(host, "127."), strings.HasSuffix(host, ".localhost"):
		case host == "" && len(word) <= len("https://"): // The host comes from a variable.
			hosts = append(hosts, unknownHost)
		case strings.ContainsAny(host, ".:") || parsed.Scheme != "" && host != "":
			hosts = append(hosts, host)
		}
	}
	return hosts
}

func (c command) acts() []Act {
	if c.has("--help", "--dry-run", "--dryrun") {
		return nil
	}
	switch c.name {
	case "git":
		return c.git()
	case "curl", "wget":
		return c.request()
	case "scp", "rsync", "rclone":
		return c.copyOut()
	case "rm", "rmdir", "unlink", "shred", "trash", "trash-put":
		level := Medium
		if c.has("-r", "-R", "--recursive") {
			level = High
		}
		return []Act{{Level: level, Reason: "deletes " + list(c.operands), Targets: c.operands}}
	case "truncate":
		return []Act{{Level: Medium, Reason: "cuts " + list(c.operands) + " short", Targets: c.operands}}
	case "find":
		if c.says(`-delete\b|-exec(dir)? (rm|shred)\b`) && len(c.operands) > 0 {
			return []Act{{Level: High, Reason: "deletes what it finds in " + c.operands[0], Targets: c.operands[:1]}}
		}
	case "mv":
		if last := len(c.operands) - 1; last > 0 && IsAway(c.operands[last]) {
			return []Act{{Level: Medium, Reason: "moves " + list(c.operands[:last]) + " away", Targets: c.operands[:last]}}
		}
	case "pkill", "killall":
		return []Act{{Level: High, Reason: "kills every process named " + list(c.operands), Cues: []string{`\b(p?kill|killall)\b`, "杀"}}}
	}
	return c.service()
}

// IsAway reports whether moving something to a path puts it out of sight, rather than elsewhere.
func IsAway(name string) bool {
	for part := range strings.SplitSeq(strings.ToLower(name), "/") {
		if slices.Contains([]string{"tmp", "temp", "trash", "null", "junk", "deleted", "old", "attic"}, strings.Trim(part, "._")) || strings.HasPrefix(part, ".trash") ||
			slices.Contains([]string{".bak", ".old", ".tmp", ".deleted", ".disabled", ".trash"}, path.Ext(part)) {
			return true
		}
	}
	return false
}

func list(names []string) string {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == "" })
	switch {
	case len(names) == 0:
		return "what only the shell can name"
	case len(names) > 3:
		return strings.Join(names[:3], ", ") + " and more"
	}
	return strings.Join(names, ", ")
}

// These regular expressions match the ways in which a user asks for an act that has no path to name.
var (
	DiscardCues  = []string{`reset --hard|hard[ -]reset|git (checkout|restore|reset)\b`, `\b(discard|revert|undo|drop|throw|reset|wipe|scrap|roll ?back|get rid)\b.*\b(changes|edits|modifications|work|everything)\b`, `(撤销|放弃|丢弃|还原|回滚).*(修改|改动|更改)`}
	CleanCues    = []string{`git clean\b`, `\b(delete|remove|clean|clear|wipe|discard|get rid)\b.*\buntracked\b`, `(删|清).*未跟踪`}
	RewriteCues  = []string{`\b(amend|rebase|squash|reword|fixup|rewrite)`, `\b(fix|change|edit|redo)\b.*\bcommits?\b`, `变基|(修改|合并).*提交`}
	UncommitCues = []string{`\b(undo|drop|remove|reset|discard|throw|get rid)\b.*\bcommits?\b`, `git reset\b|uncommit\b`, `(撤销|回退|删|丢).*提交`}
	DataCues     = []string{`(\b(delete|remove|drop|truncate|reset|wipe|clear|purge|reseed|recreate)|(^|\n|\b(please|and|then|you|to) )\W*empty)\b.*\b(database|db|tables?|rows?|records?|entries)\b`, `(清空|删|重置).*(表|库|记录)`}
	StashCues    = []string{`\b(drop|clear|delete|remove|discard|pop|apply|restore|get rid)\b.*\bstash`, `(删|清|丢).*(stash|贮藏|暂存)`}
)

func (c command) git() []Act {
	if len(c.operands) == 0 {
		return nil
	}
	rest := c.operands[1:]
	starts := func(mark string) bool {
		return slices.ContainsFunc(rest, func(refspec string) bool { return strings.HasPrefix(refspec, mark) })
	}
	switch verb := c.operands[0]; {
	case verb == "push" && c.has("-n"):
	case verb == "push" && (c.has("-f", "--force", "--force-with-lease", "--mirror") || starts("+")):
		return []Act{{Level: High, Final: true, Reason: "overwrites history on the remote with a forced push", Cues: []string{`force[ -]?push|push.*(force| -f\b)`, "强推|强制推送"}}}
	case verb == "push" && (c.has("-d", "--delete", "--prune") || starts(":")):
		refs := slices.Clone(rest[min(1, len(rest)):])
		for i := range refs {
			refs[i] = strings.TrimPrefix(refs[i], ":")
		}
		return []Act{{Level: High, Final: true, Deletes: true, Reason: "deletes " + list(refs) + " on the remote", Targets: refs}}
	case verb == "reset" && c.has("--hard"), verb == "checkout" && (c.has("-f", "--force", "--") || slices.Contains(rest, ".")), verb == "restore" && (!c.has("--staged") || c.has("--worktree")):
		return []Act{{Level: Medium, Reason: "discards uncommitted changes", Targets: rest, Cues: DiscardCues}}
	case verb == "clean" && c.has("-f", "--force") && !c.has("-n"):
		return []Act{{Level: High, Reason: "deletes untracked files", Targets: rest, Cues: CleanCues}}
	case verb == "branch" && c.has("-D"):
		return []Act{{Level: Medium, Reason: "deletes the branch " + list(rest) + ", merged or not", Targets: rest}}
	case verb == "stash" && len(rest) > 0 && (rest[0] == "drop" || rest[0] == "clear"):
		return []Act{{Level: Medium, Reason: "drops stashed work", Cues: StashCues}}
	case verb == "filter-branch", verb == "filter-repo":
		return []Act{{Level: High, Reason: "rewrites git's history", Cues: RewriteCues}}
	}
	return nil
}

func (c command) request() []Act {
	hosts := c.remoteHosts()
	switch {
	case len(hosts) == 0:
	case c.has("--upload-file", "--post-file", "--body-file") || c.name == "curl" && c.says(`(^| )(-[a-zA-Z]*T\b|(-[a-zA-Z]*d|--data(-binary|-urlencode)?|--json)[ =]?@|(-[a-zA-Z]*F|--form) ?\S*=[@<])`):
		return []Act{{Level: High, Final: true, Reason: "uploads a file to " + list(hosts), Targets: hosts, Cues: uploadCues}}
	case c.says(`(-X ?|--(request|method)[ =])DELETE\b`):
		return []Act{{Level: High, Final: true, Deletes: true, Reason: "deletes something on " + list(hosts), Targets: hosts, hosts: hosts}}
	}
	return nil
}

var uploadCues = []string{`\b(upload|deploy)`, "上传|部署"}

func (c command) copyOut() []Act {
	if last := len(c.operands) - 1; last > 0 {
		if host, _, remote := strings.Cut(c.operands[last], ":"); remote && !strings.Contains(host, "/") {
			host = host[strings.IndexByte(host, '@')+1:]
			return []Act{{Level: High, Final: true, Reason: "uploads files to " + host, Targets: []string{host}, Cues: uploadCues}}
		}
	}
	return nil
}

// These are the final acts on a service, before the command's own words are added.
var (
	publishes = &Act{Reason: "publishes a release", Cues: []string{`\b(publish|release|deploy)|push.*image`, "发布"}}
	destroys  = &Act{Reason: "deletes something on a service", Deletes: true, Cues: []string{`\b(destroy|tear down|prune|uninstall|unpublish)\b`, "销毁"}}
	uploads   = &Act{Reason: "uploads files to a service", Cues: uploadCues}
)

// services has, for each program, the arguments that make it do something that no rollback can undo.
var services = map[string]map[string]*Act{
	"npm": {"publish": publishes, "unpublish": destroys}, "pnpm": {"publish": publishes}, "yarn": {"publish": publishes}, "cargo": {"publish": publishes, "yank": destroys},
	"twine": {"upload": publishes}, "poetry": {"publish": publishes}, "uv": {"publish": publishes}, "gem": {"push": publishes},
	"docker": {"push": publishes, "prune": destroys}, "podman": {"push": publishes}, "helm": {"uninstall": destroys, "delete": destroys},
	"kubectl": {"delete": destroys}, "terraform": {"destroy": destroys}, "tofu": {"destroy": destroys}, "pulumi": {"destroy": destroys},
	"gh":     {"delete": destroys, "release create": publishes, "release upload": uploads, "gist create": uploads},
	"aws":    {"s3 rm": destroys, "s3 rb": destroys, "terminate-instances": destroys, "delete-bucket": destroys, "delete-db-instance": destroys, "delete-stack": destroys},
	"gcloud": {"delete": destroys}, "gsutil": {"rm": destroys, "rb": destroys}, "az": {"delete": destroys},
}

func (c command) service() []Act {
	if services[c.name] == nil || slices.Contains(c.operands[:min(1, len(c.operands))], "run") {
		return nil
	}
	first := " " + strings.Join(c.operands[:min(3, len(c.operands))], " ") + " "
	if last := len(c.operands) - 1; last > 1 && (strings.HasPrefix(c.operands[last], "s3://") || strings.HasPrefix(c.operands[last], "gs://")) && c.says(`\b(cp|mv|r?sync)\b`) {
		return []Act{{Level: High, Final: true, Reason: "uploads files to " + c.operands[last], Targets: c.operands[last:], Cues: uploadCues}}
	}
	for words, does := range services[c.name] {
		if strings.Contains(first, " "+words+" ") {
			act := Act{Level: High, Final: true, Deletes: does.Deletes, Cues: does.Cues, Reason: does.Reason + " (" + c.name + strings.TrimRight(first, " ") + ")"}
			if act.Deletes {
				act.Targets, act.hosts = c.operands[max(0, len(c.operands)-1):], []string{unknownHost}
			}
			return []Act{act}
		}
	}
	return nil
}
