package verbs

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/client"
	"clawrun/internal/config/statedir"
)

func (a *app) syncCommand() *cobra.Command {
	var asked api.Sync
	verb := &cobra.Command{
		Use: "sync [URL]", Short: "Send this machine's records to a team's bucket",
		Long: `Sign what is new in history, and send it to s3://BUCKET/PREFIX or file:///DIR. Apply the
approvals that leads have left there for this machine. The URL and the flags default to
[sync] in settings.toml. With a url there, the daemon syncs by itself.
Exit status: 0 the bucket has every record; 77 the administrator's policy forbids it; 125 failure.`,
	}
	flags := verb.Flags()
	anonymize := flags.Bool("anonymize", false, "replace names with pseudonyms, and leave out message text")
	contents := flags.Bool("contents", false, "send each operation's patch too")
	flags.StringVar(&asked.Device, "device", "", "call this machine `NAME` (default: its host name)")
	verb.Args = func(_ *cobra.Command, args []string) error {
		if len(args) > 1 || len(args) == 1 && args[0] == "" {
			return misused(verb, "sync takes one URL, such as s3://BUCKET/PREFIX or file:///DIR")
		}
		if asked.URL = flags.Arg(0); flags.Changed("anonymize") {
			asked.Anonymize = anonymize
		}
		if flags.Changed("contents") {
			asked.Contents = contents
		}
		return refuseEmpty(verb, "device")
	}
	return a.daemonSideVerb(a.withJSON(verb), func(daemon client.Client) error {
		synced, err := a.daemonSide.Sync(daemon, asked)
		for _, note := range synced.Notes {
			fmt.Fprintln(os.Stderr, "clawrun:", display.Harmless(note))
		}
		if err != nil {
			return err
		} else if a.json {
			return a.printJSON(synced)
		}
		fmt.Fprintf(a.out, "sent %s to %s, as %s\n", count(synced.Sent, "record"), display.Harmless(synced.URL), describeDevice(synced.SyncStatus))
		return nil
	})
}

func describeDevice(status api.SyncStatus) string {
	about := status.Device
	if status.Anonymized {
		about += ", anonymized"
	}
	return display.Harmless(fmt.Sprintf("%s (%s)", status.Name, about))
}

// withOtherChains adds the chains that the daemon has not described, as their last syncs left them.
func withOtherChains(home statedir.Dir, chains []api.SyncStatus) []api.SyncStatus {
	entries, _ := os.ReadDir(home.Chains()) // It is missing until the first sync.
	for _, entry := range entries {
		var status api.SyncStatus
		data, err := os.ReadFile(filepath.Join(home.Chains(), entry.Name(), api.SyncStatusFile))
		if err == nil && json.Unmarshal(data, &status) == nil && !slices.ContainsFunc(chains, func(other api.SyncStatus) bool { return filepath.Base(other.State) == entry.Name() }) {
			chains = append(chains, status)
		}
	}
	return chains
}

func (a *app) printChains(chains []api.SyncStatus) {
	for _, status := range chains {
		line := display.Harmless(cmp.Or(status.URL, "no usable settings"))
		if status.Device != "" {
			line += " as " + describeDevice(status)
		}
		if status.Synced.IsZero() {
			line += ", never synced"
		} else {
			line += ", last synced " + status.Synced.Local().Format(time.DateTime)
		}
		fmt.Fprintf(a.out, "sync        %s, %s waiting\n", line, count(status.Waiting, "record"))
		if status.Error != "" {
			fmt.Fprintf(a.out, "            %s\n", display.Harmless(status.Error))
		}
	}
}
