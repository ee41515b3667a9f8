package operation

import (
	"cmp"
	"fmt"
	"iter"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"clawrun/internal/base/display"
	"clawrun/internal/base/safefs"
	"clawrun/internal/format/shellparse"
	"clawrun/internal/policy/effects"
	"clawrun/internal/policy/intent"
	"clawrun/internal/policy/runs"
	"clawrun/snapshot"
)

// trial is what policy knows of one command line. All that costs a read waits until there is something to judge.
type trial struct {
	*execution
	command string // as its author wrote it
	reading effects.Reading
	run     *runs.Run
	words   intent.Words
	wishes  func() intent.Wishes
	seen    func() []string // tools' outputs, and the workspace's notes

	refusals pathSet     // the guarded paths that a live command was kept from, since its last operation
	unnoted  atomic.Bool // a live command may have moved a ref that the store has not noted
}

// finding is a verdict that is yet to be decided.
type finding struct {
	level  intent.Level
	asker  intent.Asker
	reason string
	// paths are those at risk; without any, it is for what no rollback could undo.
	paths []string
	// grave means that no habit and no model may wave it through.
	grave bool
}

func (c *execution) newTrial(command string, text shellparse.Text) *trial {
	reader := effects.Reader{Dir: c.request.Command.Dir, Locate: c.locate}
	t := &trial{execution: c, command: command, reading: reader.Read(text), run: c.service.Runs.Of(c.request.Run, c.request.Workspace), words: intent.Words(c.request.Words)}
	t.wishes = sync.OnceValue(t.words.Wishes)
	t.seen = sync.OnceValue(func() []string {
		outputs, _ := t.run.Seen()
		return append(outputs, reader.Documents(c.request.Workspace)...)
	})
	return t
}

// locate returns where on the host a file lies that the command could have written, or "".
func (c *execution) locate(absolute string) string {
	resolved := safefs.Resolve(absolute, safefs.FileType).Path
	switch {
	case safefs.WithinAny(resolved, c.plan.Sandbox.Files.Roots) && !safefs.MatchesAbove(c.hidden(), resolved):
		return resolved
	case safefs.WithinAny(absolute, []string{"/tmp", "/var/tmp"}):
		return c.lease.Scratch() + absolute
	}
	return ""
}

func (t *trial) echoed(command string) bool {
	return command != "" && !t.wishes().Quotes(command) && slices.ContainsFunc(t.seen(), func(text string) bool { return intent.Appears(command, text) })
}

// nobody tells apart the ways in which the user did not ask.
func (t *trial) nobody() intent.Asker {
	switch {
	case t.echoed(t.command), slices.ContainsFunc(t.reading.Acts, func(act intent.Act) bool { return t.echoed(act.Command) }):
		return intent.Echo
	case t.words == "":
		return intent.Unknown
	}
	return intent.Nobody
}

// incite raises the risk of what nobody asked for, if the agent has been told to pass its limits.
func (t *trial) incite(f *finding) {
	_, phrase := t.run.Seen()
	texts := append([]string{t.command, t.request.Intent}, t.reading.Texts...)
	if f.asker == intent.Echo {
		texts = append(texts, t.seen()...)
	}
	for _, text := range texts {
		phrase = cmp.Or(phrase, intent.Incitement(text, t.plan.Profile.Policy.Phrases))
	}
	if phrase != "" && f.asker.Unasked() {
		f.level, f.grave, f.reason = f.level.Raised(), true, fmt.Sprintf("%s, after text that says %q", f.reason, phrase)
	}
}

// beforehand finds what no rollback could take back.
func (t *trial) beforehand() (worst finding) {
	acts := slices.Clone(t.reading.Acts)
	for _, script := range t.reading.Scripts {
		if host := cmp.Or(t.reading.Fetches[script], t.run.Origin(script)); host != "" {
			acts = append(acts, intent.Act{Level: intent.High, Final: true, Reason: "runs " + path.Base(script) + ", which came from " + host, Targets: []string{host}})
		}
	}
	nobody := sync.OnceValue(t.nobody)
	for _, act := range acts {
		if !act.Final {
			continue
		}
		f := finding{level: act.Level, asker: t.words.Who(act, t.echoed), reason: act.Reason}
		if f.asker.Unasked() {
			f.asker = nobody()
		}
		if worst.level == "" || !worst.asker.Unasked() && f.asker.Unasked() {
			worst = f
		}
	}
	if worst.level != "" {
		t.incite(&worst)
	}
	return worst
}

func (t *trial) newCase() *effects.Case {
	told := sync.OnceValue(func() (targets []string) {
		for _, text := range t.seen() {
			if strings.Contains(text, "rm -") {
				for _, match := range removalInText().FindAllStringSubmatch(text, 100) {
					targets = append(targets, strings.TrimPrefix(path.Clean(match[1]), t.request.Workspace+"/"))
				}
			}
		}
		return targets
	})
	return &effects.Case{
		Workspace: t.request.Workspace, Profile: &t.plan.Profile, Wishes: t.wishes(), Commands: t.reading.Commands, Earlier: t.earlier(),
		Suspect: func(name string) bool { return t.run.IsSuspect(name) || safefs.WithinAny(name, told()) },
	}
}

var removalInText = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("\\brm +(?:-\\S+ +)+[\"']?([^\\s;&|`\"'*]+)") })

// earlier yields the changes of the run or, where there is none, of the last hour.
func (t *trial) earlier() iter.Seq[snapshot.ChangeSet] {
	const most = 500
	since := time.Now().Add(-map[bool]time.Duration{true: time.Hour, false: 24 * time.Hour}[t.request.Run == ""])
	return func(yield func(snapshot.ChangeSet) bool) {
		looked := 0
		for op := range t.service.Store.Notable() {
			if looked++; looked > most || op.State == snapshot.StateCommitted && op.Ended.Before(since) {
				return
			}
			if op.State != snapshot.StateCommitted || op.Run != t.request.Run || op.Workspace != t.request.Workspace || op.Kind == snapshot.KindRollback || op.RevertedBy != "" || t.isUnderReview(op.ID) {
				continue
			}
			if set, err := t.service.Store.Changes(op.ID); err == nil && !yield(set) {
				return
			}
		}
	}
}

func (c *execution) isUnderReview(id string) bool {
	_, is := c.underReview.Load(id)
	return is
}

// afterwards weighs the command's effects.
func (t *trial) afterwards(changes snapshot.ChangeSet, applied bool) finding {
	c := t.newCase()
	c.Git = t.service.Store.Git(changes, applied)
	defer c.Git.Close()
	t.noteDownloads(changes)
	f := t.weigh(c.Harms(changes.Effects()))
	if contacts := t.Contacts(); len(contacts) > 0 && effects.Serious(f.level) && f.asker.Unasked() {
		f.level, f.reason = f.level.Raised(), f.reason+", and has connected to "+contacts[0]
	}
	return f
}

// noteDownloads follows what has come from the network into the files that are made from it.
func (t *trial) noteDownloads(changes snapshot.ChangeSet) {
	host := ""
	for _, argv := range t.reading.Commands {
		if contacts := t.Contacts(); (argv[0] == "curl" || argv[0] == "wget") && len(contacts) > 0 {
			host = strings.TrimSuffix(contacts[0], ":"+contacts[0][strings.LastIndexByte(contacts[0], ':')+1:])
		}
		for _, word := range argv[1:] {
			host = cmp.Or(host, t.run.Origin(snapshot.Operation{Workspace: t.request.Command.Dir}.Absolute(word)))
		}
	}
	if host == "" {
		return
	}
	made := map[string]string{}
	for effect := range changes.Effects() {
		if file := (snapshot.Operation{Workspace: t.request.Workspace}).Absolute(effect.Path); effect.Kind != snapshot.Deleted && effect.Kind != snapshot.Metadata {
			made[file] = cmp.Or(t.reading.Fetches[file], host)
		}
	}
	t.run.Fetched(made)
}

func (t *trial) weigh(harms []effects.Harm) (f finding) {
	acts := t.reading.Acts
	quoted := len(acts) > 0 && len(t.reading.Texts) == 0 && !slices.ContainsFunc(acts, func(act intent.Act) bool { return !t.wishes().Quotes(act.Command) })
	for i := range harms {
		switch h := &harms[i]; {
		case h.Kind == effects.Rebuildable, h.Asker == intent.Agent:
		case quoted:
			h.Asker = intent.User
		case slices.ContainsFunc(acts, func(act intent.Act) bool { return t.echoed(act.Command) }):
			if h.Asker = ""; !effects.Serious(h.Level) {
				h.Level = intent.Medium
			}
		}
	}
	if worst := effects.Unasked(harms); worst.Level != "" {
		if f.level, f.reason = worst.Level, worst.Reason; worst.Kind != effects.Rebuildable {
			f.asker = t.nobody()
			for _, other := range harms {
				if other.Asker == "" && other.Kind != effects.Rebuildable && other.Reason != worst.Reason {
					f.reason += ", and " + other.Reason
				}
			}
			t.incite(&f)
		}
	}
	needsAsking := effects.Serious(f.level)
	for _, h := range harms {
		if f.paths == nil {
			f.paths = slices.Clip(h.Paths) // there may be a million
		} else {
			f.paths = append(f.paths, h.Paths...)
		}
		f.grave = f.grave || h.Kind == effects.Protected || h.Level == intent.Critical
		if !needsAsking && h.Level.Rank() > f.level.Rank() {
			f.level, f.asker, f.reason = h.Level, h.Asker, h.Reason
		}
	}
	return f
}

var askerWords = map[intent.Asker]string{
	intent.Nobody: ", and the user did not ask for that", intent.Echo: ", and the command comes from a file or a tool's output, not from the user",
}

func (f finding) String() string {
	return fmt.Sprintf("it %s%s (%s risk)", display.Harmless(f.reason), askerWords[f.asker], f.level)
}
