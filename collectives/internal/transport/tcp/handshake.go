package tcp

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/tutti-hpc/tutti/world"
)

var magic = [6]byte{'t', 'u', 't', 't', 'i', 0}

var (
	errStranger   = errors.New("it does not speak tutti's protocol")
	errVersion    = errors.New("the builds of tutti differ")
	errWrongToken = errors.New("TUTTI_TOKEN differs between the two ends")
)

// A greeting is the first thing that each end sends. The magic and the version
// keep their places in every version.
type greeting struct {
	Magic     [6]byte
	Version   uint16
	Challenge [32]byte
}

// An identity is who a caller says it is, and whom it wants.
type identity struct {
	Job      jobID // zero when a worker asks to join
	From, To world.Rank
	Size     world.Rank // 0 if the caller does not know it
	IP       [16]byte   // where others can call the caller; zero for where it is seen to come from
	Port     uint16
}

type proof [sha256.Size]byte

// A transcript is what a proof vouches for. The challenges make it useless on
// another connection, and the role makes it useless in the other direction.
type transcript struct {
	Caller, Callee greeting
	Identity       identity
}

const (
	roleCaller = "caller"
	roleCallee = "callee"
)

func (t transcript) prove(token, role string) proof {
	mac := hmac.New(sha256.New, []byte(token))
	mac.Write([]byte(role))
	_ = binary.Write(mac, binary.BigEndian, t) // a hash takes everything
	return proof(mac.Sum(nil))
}

func (t transcript) verify(r io.Reader, token, role string) error {
	var got proof
	if _, err := io.ReadFull(r, got[:]); err != nil {
		return err
	}
	if want := t.prove(token, role); !hmac.Equal(got[:], want[:]) {
		return errWrongToken
	}
	return nil
}

func newGreeting() greeting {
	g := greeting{Magic: magic, Version: wireVersion}
	rand.Read(g.Challenge[:])
	return g
}

func (g *greeting) read(r io.Reader) error {
	if _, err := io.ReadFull(r, g.Magic[:]); err != nil {
		return err
	}
	if g.Magic != magic {
		return errStranger
	}
	if err := binary.Read(r, binary.BigEndian, &g.Version); err != nil {
		return err
	}
	if g.Version != wireVersion {
		return fmt.Errorf("%w: wire version %d there, %d here", errVersion, g.Version, wireVersion)
	}
	_, err := io.ReadFull(r, g.Challenge[:])
	return err
}

// introduce is the caller's half of the handshake.
func introduce(conn io.ReadWriter, token string, c identity) error {
	t := transcript{Caller: newGreeting(), Identity: c}
	if err := binary.Write(conn, binary.BigEndian, t.Caller); err != nil {
		return err
	}
	if err := t.Callee.read(conn); err != nil {
		return err
	}
	response := struct {
		Identity identity
		Proof    proof
	}{c, t.prove(token, roleCaller)}
	if err := binary.Write(conn, binary.BigEndian, response); err != nil {
		return err
	}
	return t.verify(conn, token, roleCallee)
}

// challenge is the callee's half of the handshake. The caller proves itself
// first, so a stranger gets nothing to try guesses of the token on.
func challenge(conn io.ReadWriter, token string) (identity, error) {
	t := transcript{Callee: newGreeting()}
	err := t.Caller.read(conn)
	if err == nil || errors.Is(err, errVersion) {
		err = errors.Join(err, binary.Write(conn, binary.BigEndian, t.Callee))
	}
	if err != nil {
		return identity{}, err
	}
	if err := binary.Read(conn, binary.BigEndian, &t.Identity); err != nil {
		return identity{}, err
	}
	if err := t.verify(conn, token, roleCaller); err != nil {
		_, _ = conn.Write(make([]byte, len(proof{}))) // so that the caller can tell its user why
		return identity{}, err
	}
	answer := t.prove(token, roleCallee)
	_, err = conn.Write(answer[:])
	return t.Identity, err
}

// connect shakes hands and waits to be accepted, for as long as ctx allows: the
// callee may be stopped. It closes conn if it fails.
func connect(ctx context.Context, conn net.Conn, token string, c identity) error {
	stop := context.AfterFunc(ctx, func() { drop(conn) })
	err := introduce(conn, token, c)
	if err == nil {
		_, err = expect(conn, kindAccept)
	}
	if !stop() {
		err = errors.New("it took the connection but did not answer")
	}
	if err != nil {
		drop(conn)
	}
	return err
}

// drop closes something whose failure to close would change nothing.
func drop(c io.Closer) { _ = c.Close() }
