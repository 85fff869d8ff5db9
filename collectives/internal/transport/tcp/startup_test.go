package tcp

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFormsOfTheEnvironment(t *testing.T) {
	for name, form := range map[string]func(port string) (master, worker vars){
		"torchrun": func(port string) (vars, vars) {
			v := vars{"MASTER_ADDR": "localhost", "MASTER_PORT": port, "WORLD_SIZE": "3"}
			return v, v
		},
		"THD": func(port string) (vars, vars) {
			return vars{"MASTER_PORT": port, "WORLD_SIZE": "3"}, vars{"MASTER_ADDR": "127.0.0.1:" + port}
		},
		"IPv6": func(port string) (vars, vars) {
			return vars{"MASTER_ADDR": "::1", "MASTER_PORT": port, "WORLD_SIZE": "3"}, vars{"MASTER_ADDR": "[::1]:" + port}
		},
		"IPv6 in THD's form": func(port string) (vars, vars) {
			return vars{"MASTER_PORT": port, "WORLD_SIZE": "3"}, vars{"MASTER_ADDR": "::1:" + port}
		},
	} {
		t.Run(name, func(t *testing.T) {
			if l, err := net.Listen("tcp", "[::1]:0"); err == nil {
				drop(l)
			} else if name[0] == 'I' {
				t.Skip(err)
			}
			master, worker := form(freePort(t))
			job := openJob(t, master.with("RANK", "0"), worker.with("RANK", "1"), worker.with("RANK", "2"))
			assert.EqualValues(t, 3, job[2].Size())
			requireTalk(t, job...)
			for _, m := range job {
				for _, l := range m.listener.sockets {
					assert.True(t, addressOf(l.Addr()).Addr().IsLoopback(), "a job without a token listens on %v", l.Addr())
				}
			}
		})
	}
}

func TestWhereRankZeroIs(t *testing.T) {
	agent := vars{"TORCHELASTIC_RUN_ID": "none", "TORCHELASTIC_USE_AGENT_STORE": "True", "MASTER_ADDR": "node1", "LOCAL_WORLD_SIZE": "1"}
	for want, v := range map[string]vars{
		"node1:65535":       {"MASTER_ADDR": "node1", "MASTER_PORT": "65535"},
		"node1:7":           {"MASTER_ADDR": " node1:7\r", "MASTER_PORT": "8"},
		"[2001:db8::1:2]:9": {"MASTER_ADDR": "2001:db8::1:2", "MASTER_PORT": "9"},
		"[2001:db8::1]:2":   {"MASTER_ADDR": "2001:db8::1:2"},
		"[::1]:9":           {"MASTER_ADDR": "[::1]", "MASTER_PORT": "9"},
		"node1:30500":       agent.with("MASTER_PORT", "29500"),
		"node1:64535":       agent.with("MASTER_PORT", "65535"),
		"127.0.0.1:29400":   agent.with("MASTER_PORT", "29400", "TORCHELASTIC_USE_AGENT_STORE", "False", "LOCAL_WORLD_SIZE", "2"),
	} {
		s, err := readSettings(v.with("RANK", "1", "WORLD_SIZE", "2").lookup)
		require.NoError(t, err)
		assert.Equal(t, want, s.masterAddress())
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	good := vars{"RANK": "1", "WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "1"}
	for want, v := range map[string]vars{
		"RANK is not set": good.with("RANK", ""),
		`RANK must be a number from 0 to 16383, not "-`: good.with("RANK", "-1"),
		"rank 2 is out of range: WORLD_SIZE is 2":       good.with("RANK", "2"),
		"WORLD_SIZE is not set":                         good.with("RANK", "0", "WORLD_SIZE", ""),
		"WORLD_SIZE must be a number from 1 to 16384":   good.with("WORLD_SIZE", "16385"),
		"MASTER_ADDR does not name":                     good.with("MASTER_ADDR", ""),
		"MASTER_PORT is not set":                        good.with("MASTER_ADDR", "::1", "MASTER_PORT", ""),
		"MASTER_PORT must be a number from 1 to 65535":  good.with("MASTER_PORT", "65536"),
		"the port in MASTER_ADDR must be a number":      good.with("MASTER_ADDR", "node1:http"),
		"TUTTI_START_TIMEOUT must be a duration":        good.with("TUTTI_START_TIMEOUT", "30"),
		"TUTTI_PEER_TIMEOUT must be a duration":         good.with("TUTTI_PEER_TIMEOUT", "0s"),
		`40000-40015, from 1 to 65535, not "9-8"`:       good.with("TUTTI_PORTS", "9-8"),
		`40000-40015, from 1 to 65535, not "0"`:         good.with("TUTTI_PORTS", "0"),
		"the port in TUTTI_ADVERTISE must be":           good.with("TUTTI_ADVERTISE", "gateway:ssh"),
		`TUTTI_INSECURE="please"`:                       good.with("TUTTI_INSECURE", "please"),
	} {
		_, err := readSettings(v.lookup)
		assert.ErrorContains(t, err, want)
	}
}

func TestBeyondLoopbackNeedsATokenOrAnOptOut(t *testing.T) {
	resolve := func(s settings) error {
		s.host = "192.0.2.1" // a literal: nothing is sent
		_, err := s.resolveMaster(t.Context())
		return err
	}
	assert.ErrorIs(t, resolve(settings{}), errNeedsToken)
	assert.NoError(t, resolve(settings{token: "secret"}))
	assert.NoError(t, resolve(settings{insecure: true}))
}

func TestJobOfOneNeedsNoNetwork(t *testing.T) {
	alone := openJob(t, vars{"RANK": "0", "WORLD_SIZE": "1"})[0]
	assert.EqualValues(t, 1, alone.Size())
	assert.NoError(t, alone.Close(false))
}

func TestWorkersMayStartFirst(t *testing.T) {
	all := jobVars(t, 2)
	worker := openLater(t.Context(), t, all[1])
	time.Sleep(50 * time.Millisecond)
	requireTalk(t, openJob(t, all[0])[0], await(t, worker).member)
}

func TestPortServesOneJobAfterAnother(t *testing.T) {
	all := jobVars(t, 3)
	var finished []<-chan error
	for _, v := range all {
		finished = append(finished, later(func() error {
			for range 10 {
				transport, err := Open(t.Context(), v.lookup)
				if err != nil {
					return err
				}
				if err := transport.Close(false); err != nil {
					return err
				}
			}
			return nil
		}))
	}
	for _, c := range finished {
		assert.NoError(t, await(t, c))
	}
}

func TestTimeoutNamesTheRanksThatNeverCame(t *testing.T) {
	t.Parallel()
	for impatient := range 2 {
		t.Run(fmt.Sprint("on rank ", impatient), func(t *testing.T) {
			t.Parallel()
			all := jobVars(t, 5)
			all[impatient]["TUTTI_START_TIMEOUT"] = "2s"
			results := openEach(t, all[0], all[1], all[3])
			for _, o := range results {
				assert.ErrorContains(t, o.err, "rank 2, rank 4 never came")
			}
			assert.ErrorIs(t, results[impatient].err, context.DeadlineExceeded)
		})
	}
}

func TestWorkerNamesAnAbsentRankZero(t *testing.T) {
	v := jobVars(t, 2)[1].with("TUTTI_START_TIMEOUT", "50ms")
	err := openEach(t, v)[0].err
	assert.ErrorContains(t, err, "rank 0 never came to 127.0.0.1:"+v["MASTER_PORT"])
	assert.ErrorContains(t, err, "TUTTI_START_TIMEOUT is 50ms")
}

func TestMisfitFailsTheStartOnEveryRank(t *testing.T) {
	t.Parallel()
	for want, change := range map[string][]string{
		"rank 1 is repeated": {"RANK", "1"},
		"rank 7 is out of range: WORLD_SIZE is 3 on rank 0":       {"RANK", "7", "WORLD_SIZE", ""},
		"sizes differ: WORLD_SIZE is 4 on rank 2 and 3 on rank 0": {"WORLD_SIZE", "4"},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			all := jobVars(t, 3)
			for _, o := range openEach(t, all[0], all[1], all[2].with(change...)) {
				assert.ErrorContains(t, o.err, want)
			}
		})
	}
}

func TestLateRepeatLeavesTheJobAlone(t *testing.T) {
	all := jobVars(t, 2)
	job := openJob(t, all...)
	assert.ErrorContains(t, openEach(t, all[1])[0].err, "rank 1 is repeated")
	assert.ErrorContains(t, openEach(t, all[0])[0].err, "port "+all[0]["MASTER_PORT"]+" is in use")
	requireTalk(t, job...)
}

func TestWrongTokenIsToldAndKeptOut(t *testing.T) {
	all := jobVars(t, 2)
	master := openLater(t.Context(), t, all[0])
	for _, token := range []string{"", "open barley"} {
		assert.ErrorIs(t, openEach(t, all[1].with("TUTTI_TOKEN", token, "TUTTI_INSECURE", "1"))[0].err, errWrongToken)
	}
	requireTalk(t, openJob(t, all[1])[0], await(t, master).member)
}

func TestTimeoutMentionsAWrongToken(t *testing.T) {
	t.Parallel()
	all := jobVars(t, 2)
	master := openEach(t, all[0].with("TUTTI_START_TIMEOUT", "2s"), all[1].with("TUTTI_TOKEN", "open barley"))[0]
	assert.ErrorContains(t, master.err, "rank 1 never came (a caller was turned away: 127.0.0.1: TUTTI_TOKEN differs")
}

func TestWorkerChecksWhoAnswers(t *testing.T) {
	for want, answer := range map[error]any{
		errStranger: []byte("HTTP/1.1 400 Bad Request\r\n\r\n"),
		errVersion:  greeting{Magic: magic, Version: wireVersion + 1},
		errWrongToken: struct {
			Greeting greeting
			Guess    proof
		}{newGreeting(), proof{1}},
	} {
		l, port := listenOnLoopback(t)
		worker := openLater(t.Context(), t, jobVars(t, 2)[1].with("MASTER_PORT", port))
		conn, err := l.Accept()
		require.NoError(t, err)
		require.NoError(t, binary.Write(conn, binary.BigEndian, answer))
		assert.ErrorIs(t, await(t, worker).err, want)
		drop(conn)
	}
}

func dialPort(t testing.TB, port string) net.Conn {
	var conn net.Conn
	require.Eventually(t, func() bool {
		conn, _ = net.Dial("tcp", "127.0.0.1:"+port)
		return conn != nil
	}, patientWait, time.Millisecond)
	t.Cleanup(func() { drop(conn) })
	require.NoError(t, conn.SetDeadline(time.Now().Add(patientWait)))
	return conn
}

func requireDropped(t *testing.T, conn net.Conn) {
	t.Helper()
	_, err := io.Copy(io.Discard, conn)
	if netErr, ok := err.(net.Error); ok { //nolint:errorlint // io.Copy returns it as it is
		require.False(t, netErr.Timeout(), "the connection was kept")
	}
}

func TestStrayConnectionsDisturbNothing(t *testing.T) {
	pester := func(port string) {
		dialPort(t, port)
		drop(dialPort(t, port))
		greeting, err := binary.Append(nil, binary.BigEndian, newGreeting())
		require.NoError(t, err)
		for _, garbage := range [][]byte{[]byte("GET / HTTP/1.1\r\n\r\n"), randomBytes(4096), append(greeting, randomBytes(4096)...)} {
			conn := dialPort(t, port)
			_, err := conn.Write(garbage)
			require.NoError(t, err)
			requireDropped(t, conn)
		}
	}
	all := jobVars(t, 3)
	master := openLater(t.Context(), t, all[0])
	pester(all[0]["MASTER_PORT"])
	job := append(openJob(t, all[1:]...), await(t, master).member)
	for _, m := range job {
		pester(strconv.Itoa(int(m.listener.port())))
	}
	requireTalk(t, job...)
}

func TestSilentConnectionsAreBoundedAndKeepNobodyOut(t *testing.T) {
	all := jobVars(t, 2)
	master := openLater(t.Context(), t, all[0])
	for range maxStrangers + 50 {
		dialPort(t, all[0]["MASTER_PORT"])
	}
	worker, m := openJob(t, all[1])[0], await(t, master).member
	requireTalk(t, worker, m)
	m.listener.mu.Lock()
	defer m.listener.mu.Unlock()
	assert.LessOrEqual(t, len(m.listener.unproven), maxStrangers+2)
}

func TestCallFromAnotherJobIsDropped(t *testing.T) {
	job := newJob(t, 3)
	conn := dialPort(t, strconv.Itoa(int(job[1].listener.port())))
	require.Error(t, connect(t.Context(), conn, job[1].settings.token, identity{Job: jobID{1}, From: 2, To: 1}))
	requireTalk(t, job...)
}
