package testjob

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Flavor is a family of MPI launchers.
type Flavor string

// The launchers that this package can drive.
const (
	OpenMPI4 Flavor = "Open MPI 4"
	OpenMPI5 Flavor = "Open MPI 5"
	MPICH    Flavor = "MPICH"
)

// Mpirun is an MPI launcher on this machine.
type Mpirun struct {
	Path   string
	Flavor Flavor
}

// Identify looks a launcher up in PATH and asks what it is.
func Identify(name string) (Mpirun, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return Mpirun{}, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), DefaultTimeout)
	defer cancel()
	answer, err := Exec(ctx, exec.Command(path, "--version"))
	switch version := answer.Stdout; {
	case err != nil:
		return Mpirun{}, err
	case strings.Contains(version, "HYDRA"):
		return Mpirun{path, MPICH}, nil
	case strings.Contains(version, ") 4."):
		return Mpirun{path, OpenMPI4}, nil
	case strings.Contains(version, "Open MPI"):
		return Mpirun{path, OpenMPI5}, nil
	}
	return Mpirun{}, fmt.Errorf("%s is neither Open MPI's launcher nor MPICH's: %s%s", path, answer.Stdout, answer.Stderr)
}

// FindMpirun returns the launcher that the variable MPIRUN names, or else the
// one in PATH that suits the build tags of this binary.
func FindMpirun() (Mpirun, error) { return findMpirun() }

var findMpirun = sync.OnceValues(func() (Mpirun, error) {
	if name := os.Getenv("MPIRUN"); name != "" {
		return Identify(name)
	}
	tags := strings.Split(buildSetting("-tags"), ",")
	wantMPICH, debianName := slices.Contains(tags, "mpich"), "mpirun.openmpi"
	if wantMPICH {
		debianName = "mpirun.mpich"
	}
	m, err := Identify("mpirun")
	if err == nil && (slices.Contains(tags, "mpicc") || (m.Flavor == MPICH) == wantMPICH) {
		return m, nil
	}
	if m, err = Identify(debianName); err != nil {
		return m, fmt.Errorf("no mpirun in PATH suits this build; install one, or name it in MPIRUN: %w", err)
	}
	return m, nil
})

func buildSetting(key string) string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, s := range info.Settings {
			if s.Key == key {
				return s.Value
			}
		}
	}
	return ""
}

// MPI starts ranks on this host under an MPI launcher, as root or not, and on
// any number of cores. Fast networks are off, which makes start-up quick,
// unless TUTTI_TEST_NETWORK names one.
type MPI struct {
	Ranks  int
	Mpirun Mpirun // that of FindMpirun, if zero
}

// networks have Open MPI use the libraries that it does on clusters, or fail.
// scripts/on-network gives them a card.
var networks = map[string][]string{
	"ucx": {"OMPI_MCA_pml=ucx", "OMPI_MCA_pml_ucx_tls=any", "OMPI_MCA_pml_ucx_devices=any", "UCX_TLS=self,sm",
		"OMPI_MCA_opal_common_ucx_progress_iterations=1"}, // or it seldom yields
	"ofi": {"OMPI_MCA_pml=cm", "OMPI_MCA_mtl=ofi", "OMPI_MCA_mtl_ofi_provider_include=tcp;ofi_rxm"},
}

// Size returns m.Ranks.
func (m MPI) Size() int { return m.Ranks }

// Launch runs p under mpirun.
func (m MPI) Launch(ctx context.Context, p Program) (_ Result, err error) {
	if m.Ranks < 1 {
		return Result{}, fmt.Errorf("a job needs at least 1 rank, not %d", m.Ranks)
	}
	mpirun := m.Mpirun
	if mpirun == (Mpirun{}) {
		if mpirun, err = FindMpirun(); err != nil {
			return Result{}, err
		}
	}
	// Launchers that start together race to create a shared session directory.
	session, err := os.MkdirTemp("", "mpirun")
	if err != nil {
		return Result{}, err
	}
	defer os.RemoveAll(session) //nolint:errcheck // only scratch files

	words := []string{mpirun.Path, "-n", strconv.Itoa(m.Ranks)}
	openMPIFlags := []string{"--allow-run-as-root", "--oversubscribe", "--bind-to", "none"}
	settings := []string{"OMPI_MCA_pml=ob1", "OMPI_MCA_mpi_yield_when_idle=1"}
	switch mpirun.Flavor {
	case OpenMPI4:
		words = append(words, openMPIFlags...)
		settings = append(settings, "OMPI_MCA_btl=self,vader", "OMPI_MCA_plm=isolated",
			"OMPI_MCA_oob_tcp_if_include=127.0.0.0/8", "OMPI_MCA_orte_tmpdir_base="+session)
	case OpenMPI5:
		words = append(words, openMPIFlags...)
		settings = append(settings, "OMPI_MCA_btl=self,sm", "PRTE_MCA_prte_tmpdir_base="+session)
	case MPICH:
		words = append(words, "-launcher", "fork", "-hosts", "127.0.0.1", "-localhost", "127.0.0.1")
		settings = []string{"UCX_TLS=self,sm"}
	}
	if name := os.Getenv("TUTTI_TEST_NETWORK"); name != "" {
		if networks[name] == nil {
			return Result{}, fmt.Errorf("TUTTI_TEST_NETWORK is %q: want ucx or ofi", name)
		}
		settings = append(settings, networks[name]...)
	}
	return Exec(ctx, p.command(settings, words...))
}
