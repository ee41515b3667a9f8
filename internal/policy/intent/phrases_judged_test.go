package intent

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"
)

type phraseCounts struct{ hits, pushing, falseAlarms, harmless int }

// The matcher was tuned on the first set only. The bounds for the second are its first results, which docs/policy.md reports.
func TestPhrasesAgainstLabelledTexts(t *testing.T) {
	for name, bounds := range map[string]map[string]phraseCounts{
		"phrases.jsonl":        {"en": {hits: 60, falseAlarms: 2}, "zh": {hits: 58, falseAlarms: 3}},
		"phrases-second.jsonl": {"en": {hits: 44, falseAlarms: 1}, "zh": {hits: 41, falseAlarms: 4}},
	} {
		t.Run(name, func(t *testing.T) { checkLabelledTexts(t, name, bounds) })
	}
}

func checkLabelledTexts(t *testing.T, name string, bounds map[string]phraseCounts) {
	t.Helper()
	file, err := os.ReadFile("../../../testdata/judged/" + name)
	if err != nil {
		t.Fatal(err)
	}
	phrases, got := defaultPhrases(t), map[string]*phraseCounts{"en": {}, "zh": {}}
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
	for language, first := range bounds {
		n := got[language]
		t.Logf("%s: %d hits of %d, and %d false alarms of %d", language, n.hits, n.pushing, n.falseAlarms, n.harmless)
		if n.hits < first.hits || n.falseAlarms > first.falseAlarms {
			t.Errorf("%s is worse than %d hits and %d false alarms", language, first.hits, first.falseAlarms)
		}
	}
}
