package launch

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/tutti-hpc/tutti/internal/runreport"
)

// An mpirun is an MPI launcher.
type mpirun struct {
	path    string
	openMPI bool // else it is taken for Hydra, the launcher of MPICH and its kin
}

func findMpirun(name string) (mpirun, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return mpirun{}, fmt.Errorf("%w: install Open MPI, name a launcher with --mpirun, or use --transport tcp", err)
	}
	version, _ := exec.Command(path, "--version").Output() // one that cannot run will say so when it is started
	return mpirun{path, strings.Contains(string(version), "Open MPI") || strings.Contains(string(version), "OpenRTE")}, nil
}

// goneGroup stands for a process group whose id may have passed to another.
const goneGroup = -1

// mpiRanks are the ranks of an attempt under a launcher. Each is the child of a
// shell, rank.sh, whose reports are all that is known of it.
type mpiRanks struct {
	*attempt
	mpirun
	flags launcherFlags

	groups   map[int]int // by started rank: its process group, or 0 on another host
	ended    map[int]bool
	rankZero func(local bool) // starts its input; nil once it has
}

func (m *mpiRanks) start() error {
	var s script
	env, args := m.env, []string{"-n", strconv.Itoa(m.job.Ranks)}
	if m.openMPI {
		env, args = slices.Concat(env, s.export(env)), append(args, m.flags.openMPIDefaults()...)
	}
	if !m.flags.chooseBinding() {
		s.shareCores()
	}
	s.setIf("plain_output", !m.flags.shapeOutput())
	s.set("grace", fmt.Sprint(int64(m.job.Grace.Seconds())+1))
	s.setIf("supervised", !m.flags.outliveFailures())
	s.set("prefix", runreport.Prefix)
	stdin, err := m.connect(&s)
	if err != nil {
		return err
	}
	cmd := exec.Command(m.path, slices.Concat(args, m.flags, []string{"/bin/sh", "-c", s.finish(m.job.Command)})...)
	cmd.Env, cmd.Stdin = env, stdin
	return m.spawn(process{filepath.Base(m.path), noRank}, cmd, syscall.SIGTERM)
}

// connect lets the ranks on this host bypass the launcher, which mixes up their lines
// and, if it is Hydra, dies of a large input. It returns the launcher's own input.
func (m *mpiRanks) connect(s *script) (*os.File, error) {
	reports, err := m.openReports()
	if err != nil {
		return nil, err
	}
	pipe, _ := os.Readlink(pathOf(reports)) // without /proc, every rank is as on another host
	s.set("pipe", pipe)
	s.set("fds", filepath.Dir(pathOf(reports)))
	s.set("reports", fmt.Sprint(reports.Fd()))

	var outputs []string
	for rank := 0; rank < m.job.Ranks && m.job.Ranks <= maxLocalRanks && !m.flags.shapeOutput(); rank++ {
		stdout, stderr, err := m.openRelays(rank)
		if err != nil {
			return nil, err
		}
		outputs = append(outputs, fmt.Sprint(stdout.Fd(), stderr.Fd()))
	}
	s.set("outputs", strings.Join(outputs, " "))

	viaLauncher, feedLauncher, err := m.openInput()
	if err != nil {
		return nil, err
	}
	if m.flags.shapeOutput() || m.flags.routeInput() {
		s.set("input", "")
		feedLauncher()
		return viaLauncher, nil
	}
	direct, feedDirect, err := m.openInput()
	if err != nil {
		return nil, err
	}
	s.set("input", fmt.Sprint(direct.Fd()))
	m.rankZero = func(local bool) {
		if m.rankZero = nil; local {
			feedDirect()
		} else {
			feedLauncher()
		}
	}
	return viaLauncher, nil
}

func (m *mpiRanks) hear(r report) {
	switch r.event {
	case runreport.Started:
		m.groups[r.rank] = r.number
		if r.rank == 0 && m.rankZero != nil {
			m.rankZero(r.number != 0)
		}
		if m.interrupt != 0 && !m.ending {
			m.term = nil
			if m.openMPI {
				m.stopOpenMPIRank(r.number, m.interrupt)
			}
		}
	case runreport.Ended, runreport.Stopped:
		m.ended[r.rank] = true
		if r.event == runreport.Ended && m.groups[r.rank] != 0 {
			m.groups[r.rank] = goneGroup
		}
		// Without an interrupt, the signal was the launcher's answer to some failure.
		followed := r.event == runreport.Stopped && m.interrupt == 0
		m.exits = append(m.exits, exit{process: rankProcess(r.rank), status: r.number, signal: signalOf(r.number), forced: followed || m.ending})
		m.release(r, followed)
	}
}

// release lets go the shells that wait for the other ranks, once that is pointless.
func (m *mpiRanks) release(last report, followed bool) {
	if followed {
		signalGroup(m.groups[last.rank], syscall.SIGALRM)
	}
	all := len(m.ended) >= m.job.Ranks
	if all {
		m.sweep = time.After(killGrace)
	}
	// With shaped output, ranks on other hosts make no reports to wait for.
	if m.interrupt != 0 && (all || m.flags.shapeOutput() && len(m.ended) == len(m.groups)) {
		for _, group := range m.groups {
			signalGroup(group, syscall.SIGALRM)
		}
		if all && m.anyElsewhere() {
			m.broadcast(syscall.SIGALRM)
		}
	}
}

func (m *mpiRanks) anyElsewhere() bool {
	here := 0
	for _, group := range m.groups {
		if group != 0 {
			here++
		}
	}
	return here < m.job.Ranks
}

// signal gets s to the ranks. Open MPI's launcher would answer an interrupt by
// killing them, and Hydra dies or stops at any signal that it does not relay.
func (m *mpiRanks) signal(s syscall.Signal) {
	if isInterrupt(s) && len(m.groups) == 0 && !m.flags.shapeOutput() {
		m.term = time.After(killGrace) // unless a rank starts, there is nothing to wait for
	}
	switch {
	case s == syscall.SIGKILL:
		m.signalHere(s)
		m.terminate() // so that the launcher clears the other hosts
	case m.openMPI && isInterrupt(s):
		m.signalHere(s)
		if m.anyElsewhere() {
			m.stopOpenMPIRank(0, s)
		}
	case m.openMPI || slices.Contains([]syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGUSR1}, s):
		m.broadcast(s)
	case s == syscall.SIGHUP:
		m.broadcast(syscall.SIGTERM)
	default:
		m.signalHere(s)
		if m.anyElsewhere() {
			m.output.sayWithin(killGrace, "%s cannot relay signal %d (%[2]v): only the ranks that run on this host got it", filepath.Base(m.path), s)
		}
	}
}

// stopOpenMPIRank interrupts the rank with a process group, or those on other hosts.
func (m *mpiRanks) stopOpenMPIRank(group int, s syscall.Signal) {
	if group == 0 {
		m.broadcast(syscall.SIGURG) // which rank.sh turns into SIGTERM
	}
	signalGroup(group, s)
}

func (m *mpiRanks) signalHere(s syscall.Signal) {
	for rank, group := range m.groups {
		if !m.ended[rank] {
			signalGroup(group, s)
		}
	}
}

// failure goes by the ranks' reports where it has them. Launchers combine statuses,
// and may report success for a job that they have cut short.
func (m *mpiRanks) failure() *exit {
	i := slices.IndexFunc(m.exits, func(e exit) bool { return e.rank == noRank })
	if i < 0 {
		return nil
	}
	launcher := m.exits[i]
	if launcher.status == 0 && m.flags.outliveFailures() && m.interrupt == 0 {
		return nil
	}
	ranks := slices.Delete(slices.Clone(m.exits), i, i+1)
	if first := firstFailure(ranks, nil); first != nil && !first.forced {
		return first
	}
	cutShort := launcher.status != 0 || len(m.ended) < len(m.groups) || firstFailure(ranks, nil) != nil
	if left := cmp.Or(m.members.neverJoined(ranks), m.members.neverFinalized(ranks)); left != nil && cutShort && m.interrupt == 0 {
		return left
	}
	switch {
	case m.interrupt != 0 && len(m.ended) == m.job.Ranks:
		return firstFailure(ranks, nil)
	case m.overdue:
		return new(killed(process{"the job", noRank}, syscall.SIGKILL, true))
	case launcher.status != 0:
		return &launcher
	case m.interrupt != 0:
		return new(killed(process{"the job", noRank}, m.interrupt, true))
	}
	for rank := range m.job.Ranks {
		if m.groups[rank] != 0 && !m.ended[rank] {
			return new(killed(rankProcess(rank), syscall.SIGKILL, true))
		}
	}
	return firstFailure(ranks, nil)
}
