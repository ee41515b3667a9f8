// Package syncer sends this machine's records to a team's bucket, when the user asks or from the daemon.
//
// Records are first appended to a chain in the state directory, which needs no network. Each bucket has
// its own chain, and a second one if records go there anonymized.
package syncer

import (
	"cmp"
	"net/url"
	"os"
	"path"
	"strings"
	"unicode"
	"unicode/utf8"

	"clawrun/internal/api"
	"clawrun/internal/config/statedir"
	"clawrun/internal/policy/ceiling"
)

// resolve returns the settings with the user's flags over them, as far as the ceiling lets it. The URL is "" if none is set.
func resolve(home statedir.Dir, set ceiling.Sync, asked api.Sync) (ceiling.Sync, error) {
	fixed := func(key, remedy string) (ceiling.Sync, error) {
		return set, api.Fail(api.Denied, "%s sets sync.%s, which only an administrator can change; %s", ceiling.Path, key, remedy)
	}
	set.URL, asked.URL = canonical(set.URL), canonical(asked.URL)
	switch {
	case set.FixedURL && asked.URL != "" && asked.URL != set.URL:
		return fixed("url", "leave the URL out")
	case set.FixedAnonymize && asked.Anonymize != nil && *asked.Anonymize != set.Anonymize:
		return fixed("anonymize", "leave --anonymize out")
	case set.FixedContents && asked.Contents != nil && *asked.Contents != set.Contents:
		return fixed("contents", "leave --contents out")
	}
	set.URL, set.Device = cmp.Or(asked.URL, set.URL), cmp.Or(asked.Device, set.Device)
	// A forgotten flag must not give away whom the pseudonyms stand for.
	if !set.FixedAnonymize && stateOf(home, set.URL, true).exists() {
		set.Anonymize = true
	}
	set.Anonymize, set.Contents = *cmp.Or(asked.Anonymize, &set.Anonymize), *cmp.Or(asked.Contents, &set.Contents)
	// The user's own settings give way, so that they cannot stop a record that the ceiling asks for.
	if set.FixedAnonymize && set.Anonymize && !set.FixedContents && asked.Contents == nil {
		set.Contents = false
	} else if set.FixedContents && set.Contents && !set.FixedAnonymize && asked.Anonymize == nil {
		set.Anonymize = false
	}
	if set.Anonymize && set.Contents {
		return set, api.Fail(api.Misused, "contents cannot go with anonymized records, since a file may name anyone; add --contents=false or --anonymize=false, or set only one of them under [sync]")
	}
	if set.Device == "" {
		set.Device, _ = os.Hostname() // The kernel always has one.
	}
	const longestName = 64
	if len(set.Device) > longestName || !utf8.ValidString(set.Device) || strings.ContainsFunc(set.Device, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return set, api.Fail(api.Misused, "%.80q cannot be a device's name; use at most %d bytes of printable text", set.Device, longestName)
	}
	return set, nil
}

// canonical gives the ways to write one bucket's URL one form, so that they share a chain.
func canonical(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Path == "" || u.Opaque != "" || strings.ContainsAny(address, "?#") {
		return address // If it is wrong, opening the bucket says why.
	}
	if u.Path, u.RawPath, u.OmitHost = path.Clean(u.Path), "", false; u.Scheme == "file" && u.Host == "localhost" {
		u.Host = ""
	} else if u.Scheme == "s3" && u.Path == "/" {
		u.Path = ""
	}
	return u.String()
}
