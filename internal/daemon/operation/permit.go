package operation

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"clawrun/internal/api"
	"clawrun/snapshot"
)

// How long an approval waits for the call that it is for, and a run keeps the browser.
var permitLives = map[api.GrantKind]time.Duration{api.GrantOnce: time.Hour, api.GrantBrowser: 24 * time.Hour}

// oncePermit is for exactly these words.
func oncePermit(words ...string) api.Grant {
	return api.Grant{Kind: api.GrantOnce, Value: fmt.Sprintf("%.16x", sha256.Sum256([]byte(strings.Join(words, "\x00"))))}
}

// holdUnrun journals what must not even start until it is approved, which gives the permit. Asking again makes no second operation.
func (s *Service) holdUnrun(op snapshot.Operation, permit api.Grant, reason string) (id string, err error) {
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

func (a asker) permit(op snapshot.Operation) (api.Reply, error) {
	kind, value, _ := strings.Cut(op.Permit, ":")
	grant := api.Grant{Workspace: op.Workspace, Kind: api.GrantKind(kind), Value: value, About: commandOf(op), Expires: time.Now().Add(permitLives[api.GrantKind(kind)])}
	permitted, err := a.Store.Permit(op.ID)
	if err == nil {
		err = a.Grants.Add([]api.Grant{grant})
	}
	if err != nil {
		return api.Reply{}, cannotChange("approve", op.ID, err)
	}
	return api.Reply{Operations: []api.Operation{viewOf(permitted)}, Grants: []api.Grant{grant}}, nil
}
