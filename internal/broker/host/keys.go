package host

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
	"unicode"

	"clawrun/internal/api"
)

// Fetch returns the value of a key that has a command of its own, or else the user's token for a GitHub host.
func Fetch(call *api.BrokeredCall) (api.KeyValue, error) {
	if call.Kind == api.GrantKey {
		return brokeredCall{call}.printedKey()
	}
	return brokeredCall{call}.gitHubToken()
}

// printedKey runs a key's command. Its errors quote none of the output, since a command inside gets to read them.
func (c brokeredCall) printedKey() (api.KeyValue, error) {
	home := os.Getenv("HOME") + "/"
	inHome := strings.NewReplacer("~/", home, "$HOME/", home, "${HOME}/", home)
	for _, word := range strings.FieldsFunc(inHome.Replace(c.From), func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`"'=;&|<>()`+"`", r) }) {
		if filepath.IsAbs(word) && touches(word, c.Untrusted) {
			return api.KeyValue{}, fmt.Errorf("the key's command names %s, which commands could change; keep that outside the workspace, and grant the key again", word)
		}
	}
	printed, err := outputInTime(c.shell("exec /bin/sh -c", c.From))
	line, _, _ := bytes.Cut(bytes.TrimSpace(bytes.TrimPrefix(printed, []byte("\ufeff"))), []byte("\n"))
	if line = bytes.TrimSpace(line); err == nil && (len(line) == 0 || bytes.ContainsFunc(line, unicode.IsControl)) {
		err = errors.New("it printed no line of text")
	}
	if err != nil {
		return api.KeyValue{}, fmt.Errorf("the key's command failed (%s); the user can try it outside clawrun, where it must print the key when run in / with no terminal", err.Error())
	}
	return api.KeyValue{Secret: string(line)}, nil
}

func outputInTime(program *exec.Cmd) ([]byte, error) {
	var output bytes.Buffer
	program.Stdout, program.WaitDelay = &output, time.Second // An agent that it starts may keep the pipe open.
	if err := program.Start(); err != nil {
		return nil, err
	}
	limit := time.AfterFunc(api.KeyPatience, func() { _ = syscall.Kill(-program.Process.Pid, syscall.SIGKILL) })
	err := program.Wait()
	if !limit.Stop() {
		return nil, fmt.Errorf("it took more than %v", api.KeyPatience)
	} else if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return nil, err
	}
	return output.Bytes(), nil
}

func (c brokeredCall) gitHubToken() (api.KeyValue, error) {
	host, variables := c.Host.String(), []string{"GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"}
	if host == "github.com" {
		variables = []string{"GH_TOKEN", "GITHUB_TOKEN"}
	}
	token := api.KeyValue{Secret: cmp.Or(os.Getenv(variables[0]), os.Getenv(variables[1]))}
	if token.Secret == "" {
		printed, _ := outputInTime(c.shell("gh auth token --hostname", host))
		token.Secret = string(bytes.TrimSpace(printed))
	}
	if token.Secret != "" {
		return token, nil
	}
	fill := c.shell("git credential fill")
	fill.Stdin = strings.NewReader("protocol=https\nhost=" + host + "\n\n")
	description, _ := outputInTime(fill)
	for line := range strings.Lines(string(description)) {
		switch key, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "="); key {
		case "username":
			token.User = value
		case "password":
			token.Secret = value
		}
	}
	if token.User != "" && token.Secret == "x-oauth-basic" { // By this convention of GitHub's, the name is the token.
		token = api.KeyValue{Secret: token.User}
	}
	if token.Secret == "" {
		return api.KeyValue{}, fmt.Errorf("the user has no token for %s in gh, in git's credential helper or in %s; they can run `gh auth login` outside clawrun", host, variables[0])
	}
	return token, nil
}
