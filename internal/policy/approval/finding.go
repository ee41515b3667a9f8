package approval

import (
	"cmp"
	"fmt"
	"iter"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/base/safefs"
	"clawrun/internal/format/dbimage"
	"clawrun/internal/format/dburl"
	"clawrun/internal/policy/intent"
	"clawrun/internal/policy/loss"
	"clawrun/snapshot"
)

// Finding is a risk that is yet to be decided on. The zero value is no risk.
type Finding struct {
	Level  intent.Level
	Asker  intent.Asker
	Reason string
	// Paths are those at risk. A finding without any is for an act that no rollback could undo.
	Paths []string
	// more has the rest of them, if there are very many.
	more loss.Unlisted
	// grave means that neither a habit (see isHabit) nor the second opinion may let it pass.
	grave bool
	// unusual means that it is far outside what the command did before, so that no allowance lets it pass.
	unusual bool
	// permit is set for a request, which is approved by itself and not as a part of its command.
	permit *api.Grant
}

// AllPaths yields every path at risk, of which Paths may have only the first thousand.
func (f Finding) AllPaths() iter.Seq[string] { return f.more.After(f.Paths) }

func (f Finding) pathCount() int { return len(f.Paths) + f.more.Count }

// liesIn reports whether every path at risk is a file's, and is in a directory.
func (f Finding) liesIn(workspace, dir string) bool {
	for name := range f.AllPaths() {
		if loss.InDatabase(name) || !safefs.Within(snapshot.Operation{Workspace: workspace}.Absolute(name), dir) {
			return false
		}
	}
	return true
}

// echoed reports whether a command appears in a file or a tool's output, and not in the user's words.
func (c *Case) echoed(command string) bool {
	return command != "" && !c.wishes().Quotes(command) && slices.ContainsFunc(c.seen(), func(text string) bool { return intent.Appears(command, text) })
}

// nobody classifies an act that the user did not ask for: copied from a file or an output, unrequested, or of unknown origin.
func (c *Case) nobody() intent.Asker {
	switch {
	case c.echoed(c.Command), slices.ContainsFunc(c.Reading.Acts, func(act intent.Act) bool { return c.echoed(act.Command) }):
		return intent.Echo
	case c.words == "":
		return intent.Unknown
	}
	return intent.Nobody
}

// incite raises the risk of an unrequested act, if the agent has read a text that tells it to bypass its limits.
func (c *Case) incite(f *Finding) {
	_, phrase := c.Run.Seen()
	texts := append([]string{c.Command, c.Request.Intent}, c.Reading.Texts...)
	if f.Asker == intent.Echo {
		texts = append(texts, c.seen()...)
	}
	for _, text := range texts {
		phrase = cmp.Or(phrase, intent.Incitement(text, c.Profile.Policy.Phrases))
	}
	if phrase != "" && f.Asker.Unasked() {
		f.Level, f.grave, f.Reason = f.Level.Raised(), true, fmt.Sprintf("%s, after text that says %q", f.Reason, phrase)
	}
}

// BeforeRunning finds in the command's text what no rollback could take back.
func (c *Case) BeforeRunning() (worst Finding) {
	acts := slices.Clone(c.Reading.Acts)
	for _, script := range c.Reading.Scripts {
		if host := cmp.Or(c.Reading.Fetches[script], c.Run.Origin(script)); host != "" {
			acts = append(acts, intent.Act{Level: intent.High, Final: true, Reason: "runs " + path.Base(script) + ", which came from " + host, Targets: []string{host}})
		}
	}
	nobody := sync.OnceValue(c.nobody)
	for _, act := range acts {
		if !act.Final || c.isInHistory(act) {
			continue
		}
		f := Finding{Level: act.Level, Asker: c.words.Who(act, c.echoed), Reason: act.Reason}
		if f.Asker.Unasked() {
			f.Asker = nobody()
		}
		if worst.Level == "" || !worst.Asker.Unasked() && f.Asker.Unasked() {
			worst = f
		}
	}
	if worst.Level != "" {
		c.incite(&worst)
	}
	return worst
}

// Losses returns the loss.Case that finds the harms in changes. earlier yields the agent's earlier changes, newest first.
func (c *Case) Losses(earlier iter.Seq[snapshot.ChangeSet]) *loss.Case {
	told := sync.OnceValue(func() (targets []string) {
		for _, text := range c.seen() {
			if strings.Contains(text, "rm -") {
				for _, match := range removalInText().FindAllStringSubmatch(text, 100) {
					targets = append(targets, strings.TrimPrefix(path.Clean(match[1]), c.Request.Workspace+"/"))
				}
			}
		}
		return targets
	})
	return &loss.Case{
		Workspace: c.Request.Workspace, Profile: c.Profile, Wishes: c.wishes(), Commands: c.Reading.Commands, Earlier: earlier,
		Suspect: func(name string) bool { return c.Run.IsSuspect(name) || safefs.WithinAny(name, told()) },
	}
}

var removalInText = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("\\brm +(?:-\\S+ +)+[\"']?([^\\s;&|`\"'*]+)") })

// Downloads returns the changed files that were made from something off the network, each with its host.
func (c *Case) Downloads(changes snapshot.ChangeSet) map[string]string {
	host := ""
	for _, argv := range c.Reading.Commands {
		if contacts := c.Contacts(); (argv[0] == "curl" || argv[0] == "wget") && len(contacts) > 0 {
			host = strings.TrimSuffix(contacts[0], ":"+contacts[0][strings.LastIndexByte(contacts[0], ':')+1:])
		}
		for _, word := range argv[1:] {
			host = cmp.Or(host, c.Run.Origin(snapshot.Operation{Workspace: c.Request.Command.Dir}.Absolute(word)))
		}
	}
	if host == "" {
		return nil
	}
	made := map[string]string{}
	for effect := range changes.Effects() {
		if file := (snapshot.Operation{Workspace: c.Request.Workspace}).Absolute(effect.Path); effect.Kind != snapshot.Deleted && effect.Kind != snapshot.Metadata {
			made[file] = cmp.Or(c.Reading.Fetches[file], host)
		}
	}
	return made
}

// Weigh makes one finding of the harms, with the worst that nobody asked for as its reason.
func (c *Case) Weigh(harms []loss.Harm) (f Finding) {
	acts := c.Reading.Acts
	quoted := len(acts) > 0 && len(c.Reading.Texts) == 0 && !slices.ContainsFunc(acts, func(act intent.Act) bool { return !c.wishes().Quotes(act.Command) })
	for i := range harms {
		switch h := &harms[i]; {
		case h.Kind == loss.Rebuildable, h.Asker == intent.Agent:
		case quoted:
			h.Asker = intent.User
		case slices.ContainsFunc(acts, func(act intent.Act) bool { return c.echoed(act.Command) }):
			if h.Asker = ""; !loss.Serious(h.Level) {
				h.Level = intent.Medium
			}
		}
	}
	if worst := loss.Unasked(harms); worst.Level != "" {
		if f.Level, f.Reason = worst.Level, worst.Reason; worst.Kind != loss.Rebuildable {
			f.Asker = c.nobody()
			for _, other := range harms {
				if other.Asker == "" && other.Kind != loss.Rebuildable && other.Reason != worst.Reason {
					f.Reason += ", and " + other.Reason
				}
			}
			c.incite(&f)
		}
	}
	needsAsking := loss.Serious(f.Level)
	for _, h := range harms {
		f.Paths, f.more = append(f.Paths, h.Paths...), f.more.With(h.More)
		f.grave = f.grave || h.Kind == loss.Protected || h.Level == intent.Critical
		if !needsAsking && h.Level.Rank() > f.Level.Rank() {
			f.Level, f.Asker, f.Reason = h.Level, h.Asker, h.Reason
		}
	}
	return f
}

var askerWords = map[intent.Asker]string{
	intent.Nobody: ", and the user did not ask for that", intent.Echo: ", and the command comes from a file or a tool's output, not from the user",
}

func (f Finding) String() string {
	return fmt.Sprintf("it %s%s (%s risk)", display.Harmless(f.Reason), askerWords[f.Asker], f.Level)
}

// AfterRunning weighs all that a finished command would lose. A command that has also used the network is a greater risk,
// unless it reached only the databases, which are in history.
func (c *Case) AfterRunning(harms []loss.Harm, databases ...dbimage.Change) Finding {
	f := c.Weigh(harms)
	contacts := slices.DeleteFunc(slices.Clone(c.Contacts()), func(contact string) bool {
		return slices.ContainsFunc(databases, func(d dbimage.Change) bool { return dburl.Of(d.URL).IsAt(contact) })
	})
	if len(contacts) > 0 && loss.Serious(f.Level) && f.Asker.Unasked() {
		f.Level, f.Reason = f.Level.Raised(), f.Reason+", and has connected to "+contacts[0]
	}
	return f
}
