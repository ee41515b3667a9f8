package api

// Override is what the record keeps of an override. Only the user sees it.
type Override struct {
	Score    int       `json:"risk_score"`
	Messages []Message `json:"messages"`
}

// Message is one message of the conversation before an override.
type Message struct {
	From string `json:"from"`
	Text string `json:"text"`
}
