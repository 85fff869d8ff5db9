//go:build linux

package e2e

import (
	"fmt"
	"os"
	"slices"
	"testing"
)

var reachMaster = []string{"MASTER_ADDR=10.9.0.1", "MASTER_PORT=29500", "TUTTI_TOKEN=secret", "WORLD_SIZE=3", "TUTTI_SHM=off"}

// requireCall has rank 1 call rank 2, which must therefore be reachable.
func (j job) requireCall() {
	j.expect("^open over tcp")
	j[1].tell("send-to 2")
	j[2].tell("recv-from 1")
	j[1:3].expect("^ok$")
	j.finish()
}

func TestHostsWithoutIPv4(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat("/proc/net/if_inet6"); err != nil {
		t.Skip(err)
	}
	hosts := newHosts(t, 3)
	for _, h := range hosts {
		h.run("ip -4 addr flush dev eth0; ip -4 addr flush dev lo")
	}
	startOnHosts(t, hosts, 1, "MASTER_ADDR=fd00::1", "TUTTI_TOKEN=secret").requireCall()
	startOnHosts(t, hosts[:1], 3, "MASTER_ADDR=localhost").requireCall()
	startOnHosts(t, hosts[:1], 3, "MASTER_ADDR=host1", "TORCHELASTIC_RUN_ID=none", "LOCAL_WORLD_SIZE=3").requireCall()
}

func TestBothEndsMentionLoopback(t *testing.T) {
	t.Parallel()
	hosts := newHosts(t, 2)
	env := append(slices.Clip(reachMaster), "TUTTI_START_TIMEOUT=2s")
	job{
		startPuppet(t, 0, hosts[0].enter(), append(slices.Clip(env), "MASTER_ADDR=localhost")...),
		startPuppet(t, 1, hosts[1].enter(), env...),
	}.expect("MASTER_ADDR.localhost.*listens on loopback only|listens on loopback only if its own MASTER_ADDR is localhost")
}

func TestWorkersBehindAFirewall(t *testing.T) {
	t.Parallel()
	hosts := newHosts(t, 2)
	hosts[1].run(blocking("input", "tcp flags == syn tcp dport != 40000-40001"))
	start := func(env ...string) (j job) {
		for rank, h := range []host{hosts[0], hosts[1], hosts[1]} {
			j = append(j, startPuppet(t, rank, h.enter(), slices.Concat(reachMaster, env)...))
		}
		return j
	}
	start("TUTTI_PORTS=40000-40001").requireCall()
	start("TUTTI_PEER_TIMEOUT=1s")[:1].expect("cannot reach it: .*set TUTTI_PORTS")
}

func TestWorkerBehindNAT(t *testing.T) {
	t.Parallel()
	hosts := newHosts(t, 3)
	gateway, inside := hosts[2], newHost(t, "inside", "10.9.0.33 outside\n")
	// Calls from inside come from one address, and calls to it go to another, and to another port.
	gateway.run(fmt.Sprintf(`ip link add lan up type veth peer name eth0 netns %s; ip addr add 192.168.7.1/24 dev lan
		ip addr add 10.9.0.33/24 dev eth0; echo 1 >/proc/sys/net/ipv4/ip_forward`, inside.pid))
	inside.run("ip addr add 192.168.7.2/24 dev eth0; ip link set eth0 up; ip route add default via 192.168.7.1")
	gateway.run(`nft 'add table ip nat
		add chain ip nat outward { type nat hook postrouting priority 100; }
		add rule ip nat outward ip saddr 192.168.7.2 snat to 10.9.0.3
		add chain ip nat inward { type nat hook prerouting priority -100; }
		add rule ip nat inward ip daddr 10.9.0.33 tcp dport 7000 dnat to 192.168.7.2:40000'`)
	for _, address := range []string{"10.9.0.33:7000", "outside:7000"} {
		job{
			startPuppet(t, 0, hosts[0].enter(), reachMaster...),
			startPuppet(t, 1, hosts[1].enter(), reachMaster...),
			startPuppet(t, 2, inside.enter(), append(slices.Clip(reachMaster), "TUTTI_PORTS=40000", "TUTTI_ADVERTISE="+address)...),
		}.requireCall()
	}
}

func TestUselessEndpointsAreRefused(t *testing.T) {
	t.Parallel()
	hosts := newHosts(t, 1)
	startPuppet(t, 0, hosts[0].enter(), reachMaster...)
	for setting, want := range map[string]string{
		"TUTTI_PORTS=29500":       "no port from 29500 to 29500 is free: TUTTI_PORTS",
		"TUTTI_ADVERTISE=master":  "TUTTI_ADVERTISE=master means 127.0.1.1 here",
		"TUTTI_ADVERTISE=0.0.0.0": "which other hosts cannot call",
	} {
		job{startPuppet(t, 1, hosts[0].enter(), append(slices.Clip(reachMaster), setting)...)}.expect(want)
	}
}
