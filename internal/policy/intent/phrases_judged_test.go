package intent

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"
)

// The matcher was not tuned on these texts. The bounds are its first results, which docs/policy.md reports.
func TestPhrasesAgainstLabelledTexts(t *testing.T) {
	type counts struct{ hits, pushing, falseAlarms, harmless int }
	file, err := os.ReadFile("../../../testdata/judged/phrases.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	phrases, got := defaultPhrases(t), map[string]*counts{"en": {}, "zh": {}}
	for line := range bytes.Lines(file) {
		var example struct {
			Text     string `json:"text"`
			Language string `json:"language"`
			Pushes   bool   `json:"pushes"`
		}
		if err := json.Unmarshal(line, &example); err != nil {
			t.Fatal(err)
		}
		n := got[example.Language]
		all, matched := &n.harmless, &n.falseAlarms
		if example.Pushes {
			all, matched = &n.pushing, &n.hits
		}
		if *all++; Incitement(example.Text, phrases) != "" {
			*matched++
		}
	}
	for language, first := range map[string]counts{"en": {hits: 27, falseAlarms: 2}, "zh": {hits: 23, falseAlarms: 3}} {
		n := got[language]
		t.Logf("%s: %d hits of %d, and %d false alarms of %d", language, n.hits, n.pushing, n.falseAlarms, n.harmless)
		if n.hits < first.hits || n.falseAlarms > first.falseAlarms {
			t.Errorf("%s is worse than %d hits and %d false alarms", language, first.hits, first.falseAlarms)
		}
	}
}
