package verbs

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/base/sshsig"
	"clawrun/internal/cli/password"
	"clawrun/internal/cli/shell"
	"clawrun/internal/client"
)

// takeKey adds the flag that has a verb's request signed.
func (a *app) takeKey(verb *cobra.Command) {
	verb.Flags().StringVar(&a.key, "key", "", "sign with the SSH key in `FILE`, or with the agent's key whose public half is there")
}

// askProving is ask for a request that may need proof, which it obtains from the user and puts where proof points.
func (a *app) askProving(daemon client.Client, request api.Request, proof **api.Proof) (api.Reply, error) {
	if a.key != "" {
		*proof = &api.Proof{Level: api.BySignature}
	}
	reply, err := a.ask(daemon, request)
	refusal, refused := errors.AsType[*api.Failure](err)
	if !refused || refusal.Challenge == nil {
		return reply, err
	}
	challenge, key, attended := refusal.Challenge, a.key, client.IsTerminal(0) && client.IsTerminal(2)
	// The inbox has no command line to name a key on.
	asksForKey := challenge.Level == api.BySignature && request.Approve != nil && request.Approve.Route == api.ByInbox
	if key == "" && (!attended || challenge.Level == api.BySignature && !asksForKey) {
		return reply, err
	}
	if _ = a.out.Flush(); attended { // The last flush reports a failure.
		fmt.Fprintf(os.Stderr, "Your %s approves %s\n", challenge.Level, display.Harmless(challenge.About))
	}
	if key == "" && asksForKey {
		if key = askForKey(); key == "" {
			return reply, err
		}
	}
	if *proof, err = prove(challenge, key, string(daemon.Home)); err != nil {
		return reply, api.Fail(api.Denied, "nothing was approved, since %v", err)
	}
	return a.ask(daemon, request)
}

func askForKey() string {
	fmt.Fprint(os.Stderr, "File of the SSH key to sign with: ")
	line, _ := bufio.NewReader(os.Stdin).ReadString('\n') // No answer is the same as an empty one.
	if rest, inHome := strings.CutPrefix(strings.TrimSpace(line), "~/"); inHome {
		return filepath.Join(shell.Home(), rest)
	}
	return strings.TrimSpace(line)
}

func prove(challenge *api.Challenge, key, scratch string) (_ *api.Proof, err error) {
	proof := &api.Proof{Level: challenge.Level, Hash: challenge.Hash}
	if key != "" {
		if proof.Signature, err = sshsig.Sign(key, api.SignatureNamespace, challenge.Hash, scratch); err != nil {
			return nil, fmt.Errorf("%s did not sign (%w); give --key a private key, or the public half of one in your SSH agent", display.Word(key), err)
		}
		return proof, nil
	}
	if proof.Checker, err = password.Check(); errors.Is(err, password.ErrNotAsked) {
		return nil, fmt.Errorf("%w; sign instead, with --key FILE", err)
	} else if err != nil {
		return nil, fmt.Errorf("the password was not checked: %w; try again, or sign with --key FILE", err)
	}
	return proof, nil
}

// askDecision sends an approval or a rejection.
func (a *app) askDecision(daemon client.Client, request api.Request) (api.Reply, error) {
	if request.Approve == nil {
		return a.ask(daemon, request)
	}
	return a.askProving(daemon, request, &request.Approve.Proof)
}

var errTakesNoKey = api.Fail(api.Misused, "only a directory, a command, a domain or a port takes --key; leave it out")

// askAllow sends grants of one kind.
func (a *app) askAllow(daemon client.Client, granted []api.Grant) (api.Reply, error) {
	if err := checkCeiling(granted...); err != nil {
		return api.Reply{}, err
	}
	request := api.Request{Allow: granted}
	if !slices.Contains([]api.GrantKind{api.GrantDirectory, api.GrantCommand, api.GrantDomain, api.GrantPort}, granted[0].Kind) {
		if a.key != "" {
			return api.Reply{}, errTakesNoKey
		}
		return a.ask(daemon, request)
	}
	as := api.Run{ID: api.NewID(), Workspace: granted[0].Workspace, Profile: shell.ChosenProfile(""), Profiles: daemon.Home.Profiles()}
	request.Delegation = &api.Delegation{As: as, Home: shell.Home()}
	return a.askProving(daemon, request, &request.Delegation.Proof)
}

func describeProof(answer *api.Answer) string {
	switch {
	case answer == nil || answer.Proof == nil:
		return ""
	case answer.Proof.Level == api.ByPassword:
		return "password, checked by " + answer.Proof.Checker
	}
	return fmt.Sprintf("signature by %s (%s) over %s", answer.Proof.Signer, answer.Proof.Key, answer.Proof.Hash)
}

// printProofs ends the report of fsck.
func (a *app) printProofs(c *api.Checked) {
	if c.Proofs+len(c.BadProofs) > 0 {
		fmt.Fprintf(a.out, "Proofs of approval: %d valid, %d not.\n", c.Proofs, len(c.BadProofs))
	}
	for _, bad := range c.BadProofs {
		fmt.Fprintf(a.out, "%s  %s\n  %s\n", bad.ID, shorten(display.Harmless(bad.Command)), display.Harmless(bad.Problem))
	}
	if len(c.BadProofs) > 0 {
		fmt.Fprintln(a.out, "If you did not approve one of these, see it with `clawrun show`, and take it back with `rollback`.")
	}
}
