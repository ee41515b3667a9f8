package hook

import (
	"strings"
	"testing"
)

func TestOpenClawTurnIsJudgedOnlyWithItsReply(t *testing.T) {
	for input, want := range map[string]bool{
		`{"hook_event_name": "Stop"}`:       false,
		`{"hook_event_name": "SessionEnd"}`: false,
		`{"hook_event_name": "Stop", "last_assistant_message": "", "stop_hook_active": false}`: true,
	} {
		event, err := Read(OpenClaw, strings.NewReader(input))
		if judged := event.Ending() != nil; err != nil || judged != want {
			t.Errorf("%s: judged is %v, with the error %v", input, judged, err)
		}
	}
}
