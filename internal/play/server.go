package play

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tarantool/go-iproto"
	"github.com/tarantool/go-tarantool/v3"

	"github.com/xlog/xlog/internal/rowinfo"
)

const dialTimeout = 10 * time.Second

// A Server is a connection to the instance that rows are applied to. It never reconnects.
type Server struct {
	conn  *tarantool.Connection
	plain bool
}

// Dial connects, and finds out whether the user may run Lua. Its errors hold no credentials.
func Dial(ctx context.Context, to Address) (*Server, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	dialer := tarantool.NetDialer{Address: to.network + "://" + to.where, User: to.User, Password: to.Password}
	conn, err := tarantool.Connect(ctx, dialer, tarantool.Opts{SkipSchema: true})
	// The server would repeat the user's name, which a slip of the hand may have joined to the password.
	if isCode(err, iproto.ER_NO_SUCH_USER) || isCode(err, iproto.ER_CREDS_MISMATCH) {
		err = errors.New("the user name or password is wrong")
	}
	if err != nil {
		return nil, fmt.Errorf("connecting to %v: %w", to, err)
	}
	s := &Server{conn: conn}
	_, err = conn.Do(evalRequest(new(batch)).Context(ctx)).Get()
	if s.plain = isCode(err, iproto.ER_ACCESS_DENIED); err != nil && !s.plain {
		return nil, errors.Join(fmt.Errorf("running Lua on %v: %w", to, err), conn.Close())
	}
	return s, nil
}

// Plain reports that the user may not run Lua. Rows then go one at a time, and a transaction of several is refused.
func (s *Server) Plain() bool { return s.plain }

// Close ends the connection.
func (s *Server) Close() error { return s.conn.Close() }

func (s *Server) apply(b *batch) outcome {
	if s.plain {
		return s.applyPlain(b)
	}
	return s.applyByEval(b)
}

func isCode(err error, code iproto.Error) bool {
	var refused tarantool.ServerError
	return errors.As(err, &refused) && refused.Code == code
}

// refusal returns the server's reason for not applying r.
func (r *request) refusal(code iproto.Error, message string) error {
	if r.space == rowinfo.SpaceUser {
		return fmt.Errorf("%v; the server's text is withheld, as it may quote password hashes", code)
	}
	return errors.New(message)
}
