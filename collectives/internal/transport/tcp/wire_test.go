package tcp

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"io"
	"net/netip"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives/internal/transport"
)

var sampleRoster = roster{jobID{15: 7}, []netip.AddrPort{netip.MustParseAddrPort("10.0.0.1:65535"), netip.MustParseAddrPort("[::1]:80")}}

// A change to these bytes needs a new wireVersion.
func TestWireFormat(t *testing.T) {
	assert.Equal(t, "0800000200000103"+"6e6f", hex.EncodeToString(message(kindLost, 259, "no")))
	assert.Equal(t, "0300003400000000"+"00000000000000000000000000000007"+
		"00000000000000000000ffff0a000001ffff"+"000000000000000000000000000000010050", hex.EncodeToString(sampleRoster.encode()))
	g, err := binary.Append(nil, binary.BigEndian, newGreeting())
	require.NoError(t, err)
	assert.Equal(t, "tutti\x00\x00\x03", string(g[:8]))
	assert.Len(t, g, 40)
	assert.Equal(t, 46, binary.Size(identity{}))
}

type duplex struct {
	io.Reader
	io.Writer
}

// recordHandshake returns what the caller sent in a handshake that succeeded.
func recordHandshake(t testing.TB, token string) []byte {
	var sent bytes.Buffer
	calleeIn, callerOut := io.Pipe()
	callerIn, calleeOut := io.Pipe()
	introduced := later(func() error {
		return introduce(duplex{callerIn, io.MultiWriter(&sent, callerOut)}, token, identity{From: 3})
	})
	c, err := challenge(duplex{calleeIn, calleeOut}, token)
	require.NoError(t, err)
	require.NoError(t, await(t, introduced))
	require.Equal(t, identity{From: 3}, c)
	return sent.Bytes()
}

func TestProofIsGoodOnlyOnce(t *testing.T) {
	recorded := recordHandshake(t, "open sesame")
	assert.NotContains(t, string(recorded), "sesame")
	_, err := challenge(duplex{bytes.NewReader(recorded), io.Discard}, "open sesame")
	assert.ErrorIs(t, err, errWrongToken)
}

func FuzzStartUp(f *testing.F) {
	f.Add(recordHandshake(f, "open sesame"))
	f.Add(sampleRoster.encode())
	f.Add(message(kindRefusal, 0, "rank 1 is repeated"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		_, err := challenge(duplex{bytes.NewReader(stream), io.Discard}, "open sesame")
		require.Error(t, err)
		require.Error(t, introduce(duplex{bytes.NewReader(stream), io.Discard}, "open sesame", identity{}))
		if body, err := expect(bytes.NewReader(stream), kindWelcome); err == nil {
			if r, err := parseRoster(body); err == nil {
				require.Equal(t, body, r.encode()[headerSize:])
			}
		}
	})
}

type decoded struct {
	messages []byte
	memory   []byte // the middle third is awaited by transfer 1
	done     int
	err      error
}

func decodeStream(t *testing.T, r io.Reader) decoded {
	var in inbox
	d := decoded{memory: make([]byte, 30)}
	in.await(d.memory[10:20], func() { d.done++ })
	for d.err == nil {
		d.err = in.receive(r, func(h header, body []byte) error {
			d.messages = append(h.appendTo(d.messages), body...)
			return nil
		})
	}
	require.LessOrEqual(t, cap(in.buffer), headerSize+transport.MaxFrame)
	require.Equal(t, make([]byte, 20), slices.Concat(d.memory[:10], d.memory[20:]))
	require.LessOrEqual(t, d.done, 1)
	return d
}

var sampleStream = slices.Concat(
	message(kindChunk, 1, "01234"), message(kindFrame, 0, "frame"), message(kindChunk, 9, "cancelled"),
	message(kindChunk, 1, "56789"), message(kindGoodbye, 0, ""))

func TestDecoderSortsFramesFromChunks(t *testing.T) {
	d := decodeStream(t, bytes.NewReader(sampleStream))
	assert.ErrorIs(t, d.err, io.EOF)
	assert.Equal(t, slices.Concat(message(kindFrame, 0, "frame"), message(kindGoodbye, 0, "")), d.messages)
	assert.Equal(t, "0123456789", string(d.memory[10:20]))
	assert.Equal(t, 1, d.done)
}

var garbledStreams = [][]byte{
	message(kindChunk, 1, "longer than awaited"),
	header{kind: kindFrame, length: transport.MaxFrame + 1}.appendTo(nil),
	header{kind: kindLost + 1}.appendTo(nil),
	sampleRoster.encode(),
}

func TestDecoderRefusesGarbage(t *testing.T) {
	for _, stream := range garbledStreams {
		assert.ErrorIs(t, decodeStream(t, bytes.NewReader(stream)).err, errGarbled)
	}
}

// Whatever the bytes, the decoder stays within its memory, and how the network
// cuts them up makes no difference.
func FuzzDecoder(f *testing.F) {
	f.Add(sampleStream)
	f.Add(message(kindFrame, 0, string(make([]byte, minBuffer))))
	for _, stream := range garbledStreams {
		f.Add(stream)
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		require.Equal(t, decodeStream(t, bytes.NewReader(stream)), decodeStream(t, iotest.OneByteReader(bytes.NewReader(stream))))
	})
}
