// Command play sends the requests on user spaces in an xlog to a running Tarantool, as they are stored.
// It goes row by row, and skips truncates. xlog play also keeps transactions whole and leaves out rolled-back ones.
//
//	TT_CLI_USERNAME=admin TT_CLI_PASSWORD=... go run ./examples/play ADDRESS FILE
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/tarantool/go-iproto"
	"github.com/tarantool/go-tarantool/v3"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/reader"
	"github.com/xlog/xlog/schema"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: play ADDRESS FILE")
	}
	if err := play(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func play(address, path string) error {
	r, err := reader.Open(path, reader.IgnoreMissingEOF())
	if err != nil {
		return err
	}
	defer r.Close()
	dialer := tarantool.NetDialer{Address: address, User: os.Getenv("TT_CLI_USERNAME"), Password: os.Getenv("TT_CLI_PASSWORD")}
	conn, err := tarantool.Connect(context.Background(), dialer, tarantool.Opts{SkipSchema: true})
	if err != nil {
		return err
	}
	defer conn.Close()

	for row, err := range r.Rows() {
		if err != nil {
			return err
		}
		if kind, _ := schema.Classify(row); kind != schema.KindData {
			continue
		}
		if err := conn.Do(request{row}).GetTyped(new(msgpack.RawMessage)); err != nil {
			return fmt.Errorf("row %v: %w", row.Position(), err)
		}
	}
	return nil
}

// A request is a row as a tarantool.Request. The log holds the very body that a client would send.
type request struct{ row format.XRow }

func (r request) Type() iproto.Type    { return r.row.Type }
func (r request) Ctx() context.Context { return nil }
func (r request) Async() bool          { return false }

func (r request) Body(_ tarantool.SchemaResolver, enc *msgpack.Encoder) error {
	return enc.Encode(msgpack.RawMessage(r.row.BodyRaw))
}

func (r request) Response(header tarantool.Header, body io.Reader) (tarantool.Response, error) {
	return tarantool.DecodeBaseResponse(header, body)
}
