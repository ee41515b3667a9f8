package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"clawrun/internal/daemon/databases"
	"clawrun/internal/format/dbimage"
)

// These are the SQLSTATE codes that matter here. One of two characters is a whole class.
const (
	codeConnection      = "08"
	codeBadValue        = "22"
	codeConstraint      = "23"
	codeAuthorization   = "28"
	codeDependents      = "2BP01"
	codeNoDatabase      = "3D000"
	codeNoSchema        = "3F000"
	codeDeadlock        = "40P01"
	codeNoPrivilege     = "42501"
	codeNoColumn        = "42703"
	codeNoTable         = "42P01"
	codeResources       = "53"
	codeInUse           = "55006"
	codeLocked          = "55P03"
	codeInterrupted     = "57"
	codeStartOrShutdown = "57P0"
	codeSystem          = "58"
	codeRaised          = "P0"
)

var (
	errNoDatabase = errors.New("the database does not exist")
	errMoving     = errors.New("its tables keep changing while they are read; try again when the migration has ended")
)

func hasCode(err error, codes ...string) bool {
	failure, fromServer := errors.AsType[*pgconn.PgError](err)
	return fromServer && slices.ContainsFunc(codes, func(code string) bool { return strings.HasPrefix(failure.Code, code) })
}

func connectError(err error, tried credentials) error {
	failure, fromServer := errors.AsType[*pgconn.PgError](err)
	network, fromNetwork := errors.AsType[*net.OpError](err)
	_, noHost := errors.AsType[*net.DNSError](err)
	switch {
	case hasCode(err, codeNoDatabase):
		return errNoDatabase
	case hasCode(err, codeAuthorization, codeNoPrivilege):
		return fmt.Errorf("%w (%s)", databases.ErrLogin, strings.Join(append([]string{failure.Message}, tried.passedOver...), "; "))
	case hasCode(err, codeStartOrShutdown):
		return fmt.Errorf("%w (%s)", databases.ErrUnreachable, failure.Message)
	case fromServer:
		return errors.New(failure.Message)
	case fromNetwork:
		return fmt.Errorf("%w (%w)", databases.ErrUnreachable, network)
	case noHost, errors.Is(err, context.DeadlineExceeded), errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("%w (%s)", databases.ErrUnreachable, oneLine(err.Error()))
	}
	return errors.New(oneLine(err.Error()))
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// lost marks an error that the server's going away has caused.
func (c *conn) lost(err error) error {
	_, fromNetwork := errors.AsType[*net.OpError](err)
	if hasCode(err, codeStartOrShutdown) || c.pg.IsClosed() && (fromNetwork || pgconn.Timeout(err) || errors.Is(err, io.ErrUnexpectedEOF)) {
		return fmt.Errorf("%w (%w)", databases.ErrUnreachable, err)
	}
	return err
}

const lockedReason = "is locked by another connection; end that connection's transaction, and try again"

// readError names the object that could not be read.
func readError(name string, err error) error {
	if hasCode(err, codeLocked, codeDeadlock) {
		return &dbimage.RefusedError{Name: name, Reason: lockedReason, InUse: true}
	} else if err != nil {
		return fmt.Errorf("read %s: %w", name, err)
	}
	return nil
}

// refusal explains why the server would not restore an object. It leaves out the parts of an error that can have a row's values.
func refusal(name string, err error) error {
	failure, fromServer := errors.AsType[*pgconn.PgError](err)
	if !fromServer || hasCode(err, codeConnection, codeResources, codeInterrupted, codeSystem) {
		return err
	}
	refused := &dbimage.RefusedError{Name: name, Reason: "cannot be restored: " + failure.Message}
	switch {
	case hasCode(err, codeLocked, codeDeadlock, codeInUse):
		refused.Reason, refused.InUse = lockedReason, true
	case hasCode(err, codeConstraint) && failure.ConstraintName != "":
		refused.Reason = "has rows that would break the constraint " + failure.ConstraintName
	case hasCode(err, codeBadValue) && failure.Where != "", hasCode(err, codeRaised):
		refused.Reason = "has a value that its definition would not accept (SQLSTATE " + failure.Code + ")"
	case hasCode(err, codeDependents):
		refused.Reason = "is needed by something that is not in history (" + strings.ReplaceAll(failure.Detail, "\n", "; ") + "); remove that first"
	case hasCode(err, codeNoPrivilege):
		refused.Reason += "; the role in the database's URL needs that right"
	}
	return refused
}

func changedMeanwhile(name string) error {
	return &dbimage.RefusedError{Name: name, Reason: "was changed by another connection just now; try again", InUse: true}
}
