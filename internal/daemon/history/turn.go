package history

import (
	"sync"

	"clawrun/internal/api"
	"clawrun/snapshot"
)

// takeTurn finds a held operation, and keeps other answers to it waiting until done is called. Those then find it settled.
func (a asker) takeTurn(ref api.Ref) (op snapshot.Operation, done func(), err error) {
	if op, err = a.findHeld(ref); err != nil {
		return op, nil, err
	}
	shared, _ := a.answering.LoadOrStore(op.ID, new(sync.Mutex))
	turn := shared.(*sync.Mutex)
	turn.Lock()
	done = func() {
		if now, _ := a.Store.Find(op.ID); now.State != snapshot.StateHeld {
			a.answering.Delete(op.ID)
		}
		turn.Unlock()
	}
	held, err := a.findHeld(api.Ref{Prefix: op.ID})
	if err != nil {
		done()
	}
	return held, done, err
}
