//go:build linux

package e2e

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A host is a process that holds private network, name and mount namespaces.
type host struct {
	t   *testing.T
	pid string
}

func newHost(t *testing.T, name, knownNames string) host {
	hostsFile := filepath.Join(t.TempDir(), "hosts")
	require.NoError(t, os.WriteFile(hostsFile, []byte(knownNames), 0o600))
	cmd := exec.Command("unshare", "--net", "--uts", "--mount", "sh", "-ec",
		`hostname $0; mount --bind "$1" /etc/hosts; ip link set lo up; nft list tables; echo ready; exec cat`, name, hostsFile)
	input, err := cmd.StdinPipe()
	require.NoError(t, err)
	output, err := cmd.StdoutPipe()
	require.NoError(t, err)
	if err := cmd.Start(); err != nil {
		t.Skip(err)
	}
	t.Cleanup(func() {
		_ = input.Close()
		_ = cmd.Wait()
	})
	if !bufio.NewScanner(output).Scan() {
		t.Skip("network namespaces and nftables need root, ip and nft")
	}
	return host{t, strconv.Itoa(cmd.Process.Pid)}
}

func (h host) enter() []string { return []string{"nsenter", "-t", h.pid, "--net", "--uts", "--mount"} }

func (h host) run(script string) {
	words := append(h.enter(), "sh", "-ec", script)
	output, err := exec.Command(words[0], words[1:]...).CombinedOutput()
	require.NoError(h.t, err, "%s", output)
}

// blocking is the command that drops matching packets, without a word to their sender.
func blocking(hook, match string) string {
	return fmt.Sprintf("nft 'add table inet cut; add chain inet cut %s { type filter hook %[1]s priority 0; }; "+
		"add rule inet cut %[1]s %s drop';", hook, match)
}

// newHosts connects hosts 1 to n. The name "master" is host 1, which, as Debian
// would have it, knows itself as 127.0.1.1.
func newHosts(t *testing.T, n int) (hosts []host) {
	network := newHost(t, "switch", "")
	network.run("ip link add switch type bridge; ip link set switch up")
	for i := 1; i <= n; i++ {
		master := "10.9.0.1 master\n"
		if i == 1 {
			master = "127.0.1.1 master\n"
		}
		h := newHost(t, fmt.Sprint("host", i), master)
		network.run(fmt.Sprintf("ip link add port%d type veth peer name eth0 netns %s; ip link set port%[1]d master switch up", i, h.pid))
		h.run(fmt.Sprintf("ip addr add 10.9.0.%d/24 dev eth0; ip addr add fd00::%[1]d/64 dev eth0 nodad || true; ip link set eth0 up", i))
		hosts = append(hosts, h)
	}
	return hosts
}

func startOnHosts(t *testing.T, hosts []host, ranksEach int, env ...string) (j job) {
	size := len(hosts) * ranksEach
	for rank := range size {
		j = append(j, startPuppet(t, rank, hosts[rank/ranksEach].enter(), append(env, fmt.Sprint("WORLD_SIZE=", size), "MASTER_PORT=29500")...))
	}
	return j
}

func TestRanksMeetAcrossHosts(t *testing.T) {
	hosts := newHosts(t, 2)
	for name, env := range map[string][]string{
		"host name": {"MASTER_ADDR=master", "TUTTI_TOKEN=secret"},
		"IPv6":      {"MASTER_ADDR=fd00::1", "TUTTI_TOKEN=secret"},
		"opted out": {"MASTER_ADDR=10.9.0.1", "TUTTI_INSECURE=1"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := os.Stat("/proc/net/if_inet6"); err != nil && name == "IPv6" {
				t.Skip(err)
			}
			j := startOnHosts(t, hosts, 2, env...)
			j.expect("^open over tcp shared true")
			j.tell("sum 300000").expect("^ok$")
			j[3].tell("send-to 1")
			j[1].tell("recv-from 3")
			job{j[1], j[3]}.expect("^ok$")
			j.finish()
		})
	}
	t.Run("no token", func(t *testing.T) {
		startOnHosts(t, hosts, 1, "MASTER_ADDR=10.9.0.1").expect("a job beyond loopback needs the same secret in TUTTI_TOKEN")
	})
}

const (
	peerTimeout = 2 * time.Second
	cutOffLimit = peerTimeout + promised
)

func startOnThreeHosts(t *testing.T, ranksEach int) ([]host, job) {
	hosts := newHosts(t, 3)
	j := startOnHosts(t, hosts, ranksEach, "MASTER_ADDR=master", "TUTTI_TOKEN=secret", fmt.Sprint("TUTTI_PEER_TIMEOUT=", peerTimeout))
	j.expect("^open")
	return hosts, j
}

func TestHostThatIsCutOffIsNamed(t *testing.T) {
	t.Parallel()
	for name, order := range map[string]string{"idle": "recv-from 0", "busy": "sum-until-error 300000"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			hosts, j := startOnThreeHosts(t, 2)
			j.tell(order)
			hosts[2].run(blocking("input", `iifname "eth0"`) + blocking("output", `oifname "eth0"`))
			j[:4].expectWithin(cutOffLimit, "broken: job rank [45] is lost: (its host has not answered|rank [0-3] cannot reach it)")
			j[4:].expectWithin(promised, "broken: job rank [0-3] is lost")
		})
	}
}

func TestCutBetweenTwoWorkersEndsTheJob(t *testing.T) {
	t.Parallel()
	hosts, j := startOnThreeHosts(t, 1)
	hosts[2].run(blocking("input", "ip saddr 10.9.0.2"))
	j[1].tell("send-to 2")
	j[1:2].expect("^ok$")
	j[:2].tell("recv-from 2")
	j[2].tell("recv-from 1")
	j.expectWithin(cutOffLimit+peerTimeout, "has not answered rank [12]|rank [12] cannot reach it")
}

func TestStoppedRankOnAnotherHostIsMissing(t *testing.T) {
	t.Parallel()
	_, j := startOnThreeHosts(t, 2)
	j[3].signal(syscall.SIGSTOP)
	j.without(3).tell("barrier-within-ms 200").expectWithin(200*time.Millisecond+promised, `^missing \[3\]$`)
}
