package api

// Override is what the record keeps of an override. Only the user sees it.
type Override struct {
	Score    int           `json:"risk_score"`
	Messages []KeptMessage `json:"messages"`
}

// KeptMessage is one message of the conversation before an override.
type KeptMessage struct {
	From string `json:"from"`
	Text string `json:"text"`
}
