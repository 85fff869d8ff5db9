package tcp

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/tutti-hpc/tutti/world"
)

// latecomerGrace is how long rank 0 stays to tell latecomers that the start-up failed.
const latecomerGrace = 2 * time.Second

// A gathering is rank 0's side of the start-up.
type gathering struct {
	settings settings
	listener *listener
	roster   roster
	conns    []*net.TCPConn // by rank
	came     int            // how many workers called, rightly or not
	left     chan world.Rank
	watching sync.WaitGroup
}

// gather waits for every worker, and tells them all where the others are.
func gather(ctx context.Context, s settings) (*Transport, error) {
	ips := []netip.Addr{{}}
	if s.loopbackOnly() {
		var err error
		if ips, err = s.resolveMaster(ctx); err != nil {
			return nil, err
		}
	}
	l, err := listen(ctx, s, ips, s.port)
	if err != nil {
		return nil, err
	}
	g := &gathering{
		settings: s, listener: l,
		roster: roster{addresses: make([]netip.AddrPort, s.size)},
		conns:  make([]*net.TCPConn, s.size),
		left:   make(chan world.Rank, s.size),
	}
	rand.Read(g.roster.job[:])
	if err := g.await(ctx); err != nil {
		g.dismiss(ctx, err)
		return nil, err
	}
	g.welcome()
	return newTransport(s, l, g.roster, g.conns), nil
}

func (g *gathering) await(ctx context.Context) error {
	defer g.stopWatching()
	for g.came < int(g.settings.size)-1 {
		select {
		case a := <-g.listener.arrivals:
			if err := g.admit(a); err != nil {
				return err
			}
		case rank := <-g.left:
			return fmt.Errorf("rank %d gave up or was lost; %s", rank, g.absentees())
		case <-ctx.Done():
			return fmt.Errorf("%s: %w", g.absentees(), context.Cause(ctx))
		}
	}
	return nil
}

func (g *gathering) admit(a arrival) error {
	if a.Job != (jobID{}) {
		drop(a.conn)
		return nil
	}
	g.came++
	err := a.misfit(g.settings.size)
	if err == nil && g.conns[a.From] != nil {
		err = a.repeats(g.roster.addresses[a.From])
	}
	if err != nil {
		refuse(a.conn, err)
		return err
	}
	g.conns[a.From], g.roster.addresses[a.From] = a.conn, a.address()
	_, _ = a.conn.Write(message(kindAccept, 0, "")) // the read below fails too
	g.watching.Go(func() {
		// A worker is silent until its welcome.
		if _, err := a.conn.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
			g.left <- a.From
		}
	})
	return nil
}

func (g *gathering) stopWatching() {
	g.eachWorker(func(conn *net.TCPConn) { _ = conn.SetReadDeadline(time.Now()) })
	g.watching.Wait()
	g.eachWorker(func(conn *net.TCPConn) { _ = conn.SetReadDeadline(time.Time{}) })
}

func (g *gathering) eachWorker(do func(*net.TCPConn)) {
	for _, conn := range g.conns {
		if conn != nil {
			do(conn)
		}
	}
}

func (g *gathering) welcome() {
	welcome := g.roster.encode()
	g.eachWorker(func(conn *net.TCPConn) {
		_ = conn.SetWriteDeadline(time.Now().Add(g.settings.peerTimeout))
		if _, err := conn.Write(welcome); err != nil {
			_ = conn.CloseRead() // the running job reports the loss
		}
		_ = conn.SetWriteDeadline(time.Time{})
	})
}

// dismiss tells the workers why the job will not start.
func (g *gathering) dismiss(ctx context.Context, why error) {
	defer g.listener.close()
	g.eachWorker(func(conn *net.TCPConn) { refuse(conn, why) })
	ctx, cancel := context.WithTimeout(ctx, latecomerGrace)
	defer cancel()
	for {
		select {
		case a := <-g.listener.arrivals:
			refuse(a.conn, why)
		case <-ctx.Done():
			return
		}
	}
}

// absentees names the ranks that have not joined, and what may have kept them out.
func (g *gathering) absentees() string {
	const mostNamed = 64
	var names []string
	for rank, conn := range g.conns {
		if rank != 0 && conn == nil {
			names = append(names, fmt.Sprint("rank ", rank))
		}
	}
	text := strings.Join(names[:min(len(names), mostNamed)], ", ")
	if len(names) > mostNamed {
		text += fmt.Sprintf(" and %d more", len(names)-mostNamed)
	}
	text += " never came"
	if why := g.listener.lastTurnedAway(); why != nil {
		text += fmt.Sprintf(" (a caller was turned away: %v)", why)
	}
	if namesLoopback(g.settings.host) {
		text += fmt.Sprintf(" (with MASTER_ADDR=%s, rank 0 listens on loopback only, which other hosts cannot reach)", g.settings.host)
	} else if g.settings.loopbackOnly() {
		text += " (without TUTTI_TOKEN, rank 0 listens on loopback only)"
	}
	return text
}

func (a arrival) address() netip.AddrPort {
	if a.IP != [16]byte{} {
		return netip.AddrPortFrom(netip.AddrFrom16(a.IP).Unmap(), a.Port)
	}
	return netip.AddrPortFrom(addressOf(a.conn.RemoteAddr()).Addr(), a.Port)
}

// misfit says why a worker cannot be part of a job of the given size.
func (a arrival) misfit(size world.Rank) error {
	switch {
	case a.Size != 0 && a.Size != size:
		return fmt.Errorf("sizes differ: WORLD_SIZE is %d on rank %d and %d on rank 0", a.Size, a.From, size)
	case a.From == 0 || a.From >= size:
		return fmt.Errorf("rank %d is out of range: WORLD_SIZE is %d on rank 0", a.From, size)
	}
	return nil
}

func (a arrival) repeats(first netip.AddrPort) error {
	return fmt.Errorf("rank %d is repeated: it came from %s and again from %s", a.From, first.Addr(), a.address().Addr())
}

func refuse(conn *net.TCPConn, why error) {
	_, _ = conn.Write(message(kindRefusal, 0, why.Error())) // the worker may have left
	drop(conn)
}
