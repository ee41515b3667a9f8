package session

// Message is one message of a conversation.
type Message struct {
	From string `json:"from"`
	Text string `json:"text"`
}

// These are the authors of a message.
const (
	FromUser  = "user"
	FromAgent = "agent"
	// FromUnknown marks a prompt that the user is not known to have written.
	FromUnknown = "unknown"
)

// The messages have a file apart from their session's, which every command reads.
func ofMessages(run string) string { return "messages " + run }

// Messages returns the last ten messages of a run's conversation, oldest first.
func (d Dir) Messages(run string) []Message { return d.Load(ofMessages(run)).Messages }

// AddMessage gives a run the messages of the one before it in its conversation, and the start of one more.
func (d Dir) AddMessage(before, run, from, text string) error {
	const most = 10
	if run == "" || text == "" {
		return nil
	}
	earlier := d.Messages(before)
	err := d.Save(ofMessages(run), Session{Messages: append(earlier[max(0, len(earlier)+1-most):], Message{From: from, Text: Request(text)})})
	if err == nil && before != run {
		d.Forget(ofMessages(before))
	}
	return err
}
