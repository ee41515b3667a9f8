package snapshot

import (
	"fmt"
	"slices"
	"testing"

	"clawrun/internal/format/exchange"
)

// sender is a command that sends requests to one port, and changes no file.
type sender struct {
	idleWatcher
	log exchange.Log
}

func (*sender) Contacts() []string            { return []string{"localhost:81"} }
func (s *sender) TakeRequests() exchange.List { return s.log.Take() }

func (s *sender) send(method, path string) {
	defer s.log.Open("localhost:81")()
	s.log.Begin(exchange.Request{Method: method, Path: path})(200, "")
}

func TestEachRequestOfAJobIsInOneOperation(t *testing.T) {
	record := func(r *rig, s *sender) *Recording {
		return must(r.store.Record(Operation{ID: commandID, Kind: KindCommand, Mode: ModeLive, Workspace: r.workspace()}, []Root{{Path: r.workspace()}}, s))
	}
	checkpoints := func(job *Recording) func(bool) {
		return func(last bool) {
			if last {
				must(job.Close(nil))
			} else {
				must(job.Checkpoint(nil, nil))
			}
		}
	}
	for name, begin := range map[string]func(*rig, *sender) (checkpoint func(last bool)){
		"live": func(r *rig, s *sender) func(bool) { return checkpoints(record(r, s)) },
		"agent": func(r *rig, s *sender) func(bool) {
			job := record(r, s)
			must(0, job.Label("agent", "run", ""))
			return checkpoints(job)
		},
		"staged": func(r *rig, s *sender) func(bool) {
			stage := must(r.store.Begin(Operation{ID: commandID, Kind: KindCommand, Mode: ModeStaged, Workspace: r.workspace()}, []Root{{Path: r.workspace()}}))
			stage.Report(nil, s.Contacts)
			stage.ReportRequests(s.TakeRequests)
			return func(last bool) {
				must(0, stage.KeepOpen(!last))
				must(0, stage.Collect(nil, nil))
				must(stage.Commit(last))
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, s := newRig(t), new(sender)
			checkpoint := begin(r, s)
			for i, method := range []string{"GET", "POST", "POST", "HEAD", "GET"} {
				s.send(method, "/a")
				checkpoint(i == 4)
			}
			r.close()
			r.open()
			var got []string
			for op := range r.store.Operations() {
				got = append(got, fmt.Sprint(op.Requests.Requests))
			}
			slices.Sort(got)
			if want := []string{"[GET /a -> 200 POST /a -> 200]", "[HEAD /a -> 200 GET /a -> 200]", "[POST /a -> 200]"}; !slices.Equal(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
			if listed := slices.Collect(r.store.Consequential()); len(listed) != 2 {
				t.Errorf("%d operations are listed, and two sent a write", len(listed))
			}
		})
	}
}
