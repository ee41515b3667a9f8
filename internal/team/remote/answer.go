// Package remote carries a lead's signed approvals, rejections and delegations to another machine, through the team's bucket.
// It trusts nothing that it carries: that machine's daemon checks each signature.
package remote

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/base/sshsig"
	"clawrun/internal/team/bucket"
)

// maxSize is the size of the largest object that is read as an answer.
const maxSize = 32 << 10

// answer is an object under answers/DEVICE.
type answer struct {
	Statement string `json:"statement"`
	Signature string `json:"signature"`
}

func folderOf(device string) string { return "answers/" + device }

// nameAt starts the name of each answer, so that a listing can skip the old ones.
func nameAt(device string, signed time.Time) string {
	return folderOf(device) + "/" + signed.UTC().Format("20060102T150405.000Z")
}

// name is the only one under which an answer counts, so a copy cannot pass for a new answer.
func (a answer) name(s api.Statement) string {
	return nameAt(s.Device, s.Signed) + "-" + api.StatementHash(a.Statement)[:32]
}

// Post signs a statement with the SSH key in a file, and leaves it for its machine. scratch is a private directory.
func Post(ctx context.Context, b bucket.Bucket, s api.Statement, key, scratch string) error {
	text, err := json.Marshal(s)
	if err != nil {
		return err
	}
	signed := answer{Statement: string(text)}
	if signed.Signature, err = sshsig.Sign(key, api.SignatureNamespace, api.StatementHash(signed.Statement), scratch); err != nil {
		return api.Fail(api.Denied, "nothing was sent, since %s did not sign (%v); give --key a private key, or the public half of one in your SSH agent", display.Word(key), err)
	}
	object, err := json.Marshal(signed)
	if err != nil {
		return err
	} else if len(object) > maxSize {
		return api.Fail(api.Misused, "nothing was sent, since the answer is over %d KiB; give a shorter reason or path", maxSize>>10)
	}
	if err := b.Put(ctx, signed.name(s), object); err != nil {
		return fmt.Errorf("the answer was not sent (%w); remove the cause, and try again", err)
	}
	return nil
}

// decode returns an object's answer and its statement. It does not check the signature.
func decode(name string, object []byte) (a answer, s api.Statement, err error) {
	if json.Unmarshal(object, &a) != nil {
		return a, s, errors.New("it is not an answer")
	}
	if s, err = api.ParseStatement(a.Statement); err == nil && a.name(s) != name {
		err = errors.New("it has been changed, or was copied from another name or machine")
	}
	return a, s, err
}
