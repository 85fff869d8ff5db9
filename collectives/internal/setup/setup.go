// Package setup reads the environment, and picks and opens the transport.
package setup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"time"

	"github.com/tutti-hpc/tutti/collectives/internal/shm"
	"github.com/tutti-hpc/tutti/collectives/internal/team"
	"github.com/tutti-hpc/tutti/collectives/internal/transport"
	"github.com/tutti-hpc/tutti/collectives/internal/transport/inproc"
	"github.com/tutti-hpc/tutti/collectives/internal/transport/tcp"
	"github.com/tutti-hpc/tutti/internal/inherit"
	"github.com/tutti-hpc/tutti/internal/runreport"
	"github.com/tutti-hpc/tutti/world"
)

// The names of the transports.
const (
	MPI       = "mpi"
	TCP       = "tcp"
	InProcess = "in-process"
)

// Settings are what Open goes by. Its options change them.
type Settings struct {
	team.Config

	// Connect sets Net and Transport.
	Connect func(ctx context.Context, s *Settings) error
}

var allowedCores = regexp.MustCompile(`Cpus_allowed_list:.*`)

// FromEnvironment returns the settings that hold without options.
func FromEnvironment() (*Settings, error) {
	s := &Settings{Config: team.Config{Output: os.Stdout}, Connect: connect}
	var err error
	if s.Host, err = os.Hostname(); err != nil {
		return nil, err
	}
	bootID, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // without it, the name must do
	s.Machine = string(bootID)
	status, _ := os.ReadFile("/proc/self/status") // without it, a machine's ranks share all its cores
	s.Cores = string(allowedCores.Find(status))

	switch value := os.Getenv("TUTTI_SHM"); value {
	case "", "on":
		s.Memory = shm.System{}
	case "off":
	default:
		return nil, fmt.Errorf("TUTTI_SHM is %q: want on or off", value)
	}

	s.WarnAfter = time.Minute
	if value := os.Getenv("TUTTI_STALL_WARNING"); value != "" {
		if s.WarnAfter, err = time.ParseDuration(value); err != nil || s.WarnAfter < 0 {
			return nil, fmt.Errorf("TUTTI_STALL_WARNING is %q: want a duration such as 90s, or 0 for never", value)
		}
	}
	return s, nil
}

func connect(ctx context.Context, s *Settings) error {
	launch, err := world.Detect()
	if err != nil {
		return err
	}
	if s.Transport, err = choose(launch, inherit.Getenv); err != nil {
		return err
	}
	defer s.warnWhileJoining(launch)()
	switch s.Transport {
	case MPI:
		s.Net, err = openMPI(ctx)
	case TCP:
		s.Net, err = openTCP(ctx, launch)
	default:
		s.Net = inproc.NewJob(1)[0]
	}
	if err == nil && s.Net.Size() == 1 && (launch.Size.Value > 1 || launch.Rank.Value > 0) {
		s.Net.Start(nobody{})
		err = fmt.Errorf("the launcher (%s) started rank %v of %v, but %s sees a job of one rank", launch.Launcher, launch.Rank, launch.Size, s.Transport)
		return errors.Join(err, s.Net.Close(true))
	}
	if err == nil {
		inherit.Claim()
	}
	return err
}

// nobody handles a transport that has no peers.
type nobody struct{}

func (nobody) Frame(world.Rank, []byte) {}
func (nobody) Gone(world.Rank, error)   {}

func choose(launch world.Launch, getenv func(string) string) (string, error) {
	switch wanted := getenv("TUTTI_TRANSPORT"); wanted {
	case MPI, TCP:
		return wanted, nil
	case "":
	default:
		return "", fmt.Errorf("TUTTI_TRANSPORT is %q: want mpi or tcp", wanted)
	}
	// A Slurm step of one task is often a shell, in which MPI cannot start.
	alone := launch.Size.Value == 1
	switch {
	case launch.Launcher.IsMPI() && hasMPI && (!alone || launch.Launcher != world.Slurm):
		return MPI, nil
	case alone:
		return InProcess, nil
	case launch.Launcher.IsMPI() && getenv("MASTER_ADDR") == "":
		return MPI, nil // which explains that this binary has none
	default:
		return TCP, nil
	}
}

// openTCP lets any launcher number the ranks.
func openTCP(ctx context.Context, launch world.Launch) (transport.Transport, error) {
	runreport.Tell(runreport.Joining)
	defer runreport.Tell(runreport.Waited)
	return tcp.Open(ctx, func(name string) (string, bool) {
		switch {
		case launch.Launcher == world.NoLauncher:
		case name == "RANK" && launch.Rank.Known:
			return launch.Rank.String(), true
		case name == "WORLD_SIZE" && launch.Size.Known:
			return launch.Size.String(), true
		}
		return inherit.LookupEnv(name)
	})
}
