package exchange

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestWhatIsAWrite(t *testing.T) {
	for request, want := range map[Request]bool{
		{Method: "GET", Status: 200}:                                       false,
		{Method: "HEAD"}:                                                   false,
		{Method: "OPTIONS"}:                                                false,
		{Method: "GET", Status: 101}:                                       true,
		{Method: "POST"}:                                                   true,
		{Method: "PURGE", Status: 500}:                                     true,
		{Method: "PUT", Stopped: Failed}:                                   true,
		{Method: "PUT", Stopped: BadResponse}:                              true,
		{Method: "PUT", Stopped: Refused}:                                  false,
		{Method: "DELETE", Stopped: Held}:                                  false,
		{Method: "POST", Path: "/me/app.git/git-upload-pack"}:              false,
		{Method: "POST", Host: "github.com", Path: "/a/b/git-upload-pack"}: false,
		{Method: "POST", Path: "/me/app.git/git-receive-pack"}:             true,
		{Method: "DELETE", Path: "/me/app.git/git-upload-pack"}:            true,
		{Method: "POST", Path: "/-/npm/v1/security/advisories/bulk"}:       false,
	} {
		if request.IsWrite() != want {
			t.Errorf("%v: a write is %v", request, !want)
		}
	}
}

func TestNotUndoneNamesAFewWritesAndCountsTheRest(t *testing.T) {
	var l List
	l.add(Request{Method: "GET", Host: "h", Path: "/"})
	if got := l.NotUndone(); got != nil {
		t.Errorf("after a read: %q", got)
	}
	l.add(Request{Method: "POST", Host: "h", Path: "/0", Status: 500})
	for i := range 300 {
		l.add(Request{Method: "POST", Host: "h", Path: fmt.Sprint("/", i), Status: 201})
	}
	if got, want := l.NotUndone(), "POST h/0 (2 times), POST h/1, POST h/2, POST h/3, POST h/4, and 295 more"; !slices.Equal(got, []string{want}) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEachRequestIsCountedOnceAndReadsGoFirst(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		var log Log
		var all List
		var open []func(int, Stop)
		sent, writes := 1+random.IntN(600), 0
		for range sent {
			r := Request{Method: "GET", Path: fmt.Sprint("/", random.IntN(200))}
			if random.IntN(30) <= int(seed) {
				r.Method, writes = "POST", writes+1
			}
			open = append(open, log.Begin(r))
			open[random.IntN(len(open))](200, "")
			switch random.IntN(100) {
			case 0:
				log.Flush()
			case 1:
				all = all.With(log.Take())
			}
		}
		log.Drain(0)
		all = all.With(log.Take())
		gotSent, gotWrites, reads := all.Omitted, all.OmittedWrites, 0
		for _, r := range all.Requests {
			if gotSent += r.Count; r.IsWrite() {
				gotWrites += r.Count
			} else {
				reads++
			}
		}
		if gotSent != sent || gotWrites != writes || len(all.Requests) > mostRequests || all.OmittedWrites > 0 && reads > 0 {
			t.Errorf("seed %d: %d of %d requests and %d of %d writes, in %d entries; %d reads stayed and %d writes went",
				seed, gotSent, sent, gotWrites, writes, len(all.Requests), reads, all.OmittedWrites)
		}
	}
}

func TestAnUnansweredRequestWaitsAWhileAndThenCountsAsSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log Log
		done := log.Begin(Request{Method: "POST", Host: "h", Path: "/slow"})
		if log.HasWrites() || log.Take().Requests != nil {
			t.Error("it was handed out at once")
		}
		time.Sleep(patience)
		if got := fmt.Sprint(log.Take().Requests); got != "[POST h/slow -> no answer]" {
			t.Errorf("got %s", got)
		}
		if done(200, ""); log.Take().Requests != nil {
			t.Error("it was handed out twice")
		}
	})
}

func TestDrainWaitsForARequestOnItsWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log Log
		ended, began := log.Open("localhost:81"), time.Now()
		time.AfterFunc(time.Second, func() {
			log.Begin(Request{Method: "PUT"})
			ended()
		})
		log.Drain(time.Minute)
		if got := log.Take(); !got.HasWrites() || time.Since(began) != time.Second || !log.Take().Covers("localhost:81") {
			t.Errorf("after %v: %v", time.Since(began), got)
		}
	})
}
