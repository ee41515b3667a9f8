package remote

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"clawrun/internal/api"
	"clawrun/internal/team/bucket"
)

const device = "0123456789abcdef"

// rig is a machine whose daemon notes each request, and fails with refusal if that is set.
type rig struct {
	*testing.T
	bucket  bucket.Bucket
	machine Machine
	asked   []api.Request
	refusal error
}

func newRig(t *testing.T) *rig {
	t.Helper()
	b, err := bucket.Open("file://"+t.TempDir(), func(string) string { return "" })
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{T: t, bucket: b}
	r.machine = Machine{Device: device, Dir: t.TempDir(), Ask: func(request api.Request) (api.Reply, error) {
		r.asked = append(r.asked, request)
		return api.Reply{}, r.refusal
	}}
	return r
}

func (r *rig) put(name string, data []byte) {
	r.Helper()
	if err := r.bucket.Put(r.Context(), name, data); err != nil {
		r.Fatal(err)
	}
}

func (r *rig) post(action api.Action, age time.Duration) (name string, object []byte) {
	r.Helper()
	s := api.Statement{ID: api.NewID(), Device: device, Action: action, Operation: "0123456789ab", Signed: time.Now().Add(-age)}
	text, _ := json.Marshal(s)
	a := answer{Statement: string(text)}
	object, _ = json.Marshal(a)
	r.put(a.name(s), object)
	return a.name(s), object
}

// sync fails unless Apply asks the daemon so often, and has so many notes.
func (r *rig) sync(asks, notes int) []string {
	r.Helper()
	r.asked = nil
	said, err := r.machine.Apply(r.Context(), r.bucket)
	if err != nil || len(r.asked) != asks || len(said) != notes {
		r.Fatalf("got %d requests, %d notes and %v, want %d and %d: %.500q", len(r.asked), len(said), err, asks, notes, said)
	}
	return said
}

func TestEachAnswerIsPassedOnOnce(t *testing.T) {
	r := newRig(t)
	r.sync(0, 0)
	name, object := r.post(api.Approving, time.Hour)
	r.post(api.Rejecting, 0)
	if r.sync(2, 2); r.asked[0].Reject == nil {
		t.Error("the approval came before the rejection")
	}
	r.put(name, append(object, ' '))
	r.put(name+"-copy", object)
	if said := r.sync(0, 1); !strings.Contains(said[0], "copied") {
		t.Error(said)
	}
	r.sync(0, 0)
}

func TestOnlyAFailureIsTriedAgain(t *testing.T) {
	for kind, again := range map[api.FailureKind]int{api.Failed: 1, api.Denied: 0, api.Held: 0, api.Misused: 0} {
		r := newRig(t)
		r.refusal = api.Fail(kind, "the cause")
		r.post(api.Approving, 0)
		if said := r.sync(1, 1); !strings.HasSuffix(said[0], "the cause") {
			t.Error(said)
		}
		r.sync(again, again)
	}
}

func TestHostileObjectsAreBoundedAndRefusedOnce(t *testing.T) {
	r, random := newRig(t), rand.New(rand.NewPCG(21, 3))
	_, good := r.post(api.Approving, 0)
	hostile := [][]byte{nil, make([]byte, maxSize+1), []byte(strings.Repeat("[", 20_000)), []byte(`{"statement":"{\"id\":\"\u001b[2J\"}"}`)}
	for len(hostile) < maxNew+5 {
		damaged := slices.Clone(good)
		damaged[random.IntN(len(good))] = byte(random.IntN(256))
		hostile = append(hostile, damaged)
	}
	for i, object := range hostile {
		r.put(fmt.Sprintf("%s-%03d", nameAt(device, time.Now().Add(-time.Hour)), i), object)
	}
	for _, note := range r.sync(0, maxNew+1) {
		if len(note) > 300 || strings.Contains(note, "\x1b") {
			t.Errorf("%q", note)
		}
	}
	r.sync(1, 6)
	r.sync(0, 0)
}

func TestPlace(t *testing.T) {
	for given, want := range map[[2]string]string{
		{"/w/out/", ""}: "/w/out", {"~/w/out", ""}: "~/w/out", {"out", "~/w/"}: "~/w/out", {".", "/w"}: "/w",
		{"out", ""}: "", {"out", "w"}: "", {"../v", "/w"}: "", {"/wide", "/w"}: "", {"~/../x", ""}: "", {"", "/w"}: "",
	} {
		if dir, _, err := place(given[0], given[1]); dir != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q and %v, want %q", given, dir, err, want)
		}
	}
}
