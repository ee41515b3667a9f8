package operation

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"clawrun/internal/wire"
	"clawrun/snapshot"
)

// How long an approval waits for the call that it is for, and a run keeps the browser.
var permitLives = map[wire.GrantKind]time.Duration{wire.GrantOnce: time.Hour, wire.GrantBrowser: 24 * time.Hour}

// oncePermit is for exactly these words.
func oncePermit(words ...string) wire.Grant {
	return wire.Grant{Kind: wire.GrantOnce, Value: fmt.Sprintf("%.16x", sha256.Sum256([]byte(strings.Join(words, "\x00"))))}
}

// holdUnrun journals what must not even start until it is approved, which gives the permit. Asking again makes no second operation.
func (s *Service) holdUnrun(op snapshot.Operation, permit wire.Grant, reason string) (id string, err error) {
	op = s.forRecord(op)
	op.Permit = string(permit.Kind) + ":" + permit.Value
	for _, waiting := range s.Store.Held() {
		if waiting.Permit == op.Permit && waiting.Workspace == op.Workspace {
			return waiting.ID, nil
		}
	}
	if _, err := s.Store.Note(op, snapshot.StateHeld, reason); err != nil {
		return "", fmt.Errorf("it did not run, since %w", unrecorded(err))
	}
	return op.ID, nil
}

func (a asker) permit(op snapshot.Operation) (wire.Reply, error) {
	kind, value, _ := strings.Cut(op.Permit, ":")
	grant := wire.Grant{Workspace: op.Workspace, Kind: wire.GrantKind(kind), Value: value, About: commandOf(op), Expires: time.Now().Add(permitLives[wire.GrantKind(kind)])}
	permitted, err := a.Store.Permit(op.ID)
	if err == nil {
		err = a.Grants.Add([]wire.Grant{grant})
	}
	if err != nil {
		return wire.Reply{}, cannotChange("approve", op.ID, err)
	}
	return wire.Reply{Operations: []wire.Operation{viewOf(permitted)}, Grants: []wire.Grant{grant}}, nil
}
