# shellcheck shell=bash
# Runs inside private namespaces: makes the pretend hosts, and an MPI job on them.
# Arguments: MPIRUN FLAVOR "RANKS_ON_EACH_HOST" SHM PROGRAM [ARGS...]
set -euo pipefail
mpirun=$1 flavor=$2 counts=$3 shm=$4
shift 4

dir=/run/hosts net=10.77.0
mount -t tmpfs tmpfs /run
mount -t tmpfs tmpfs /dev/shm
mkdir $dir
hostname launcher
ip link set lo up
ip link add mpi0 type bridge
ip addr add $net.254/24 dev mpi0
ip link set mpi0 up
printf '127.0.0.1 localhost\n%s launcher\n' $net.254 >$dir/names

i=0 total=0 slots=
for count in $counts; do
	i=$((i + 1)) total=$((total + count))
	slots+=${slots:+,}host$i:$count
	ip netns add host$i
	ip link add veth$i type veth peer name mpi0 netns host$i
	ip link set veth$i master mpi0 up
	printf 'addr add %s/24 dev mpi0\nlink set mpi0 up\nlink set lo up\n' $net.$i | ip -n host$i -batch -
	echo "$net.$i host$i" >>$dir/names
done
mount --bind $dir/names /etc/hosts

case $shm in
"") make_shm="mount -t tmpfs tmpfs /dev/shm" ;;
full) make_shm="mount -t tmpfs -o size=64k tmpfs /dev/shm && head -c 65536 /dev/zero >/dev/shm/filler" ;;
*) make_shm="mount -t tmpfs -o size=$shm tmpfs /dev/shm" ;;
esac

# The launcher calls this in place of ssh: agent HOST COMMAND...
cat >$dir/agent <<AGENT
#!/bin/sh
host=\$1
shift
exec ip netns exec "\$host" unshare --uts --mount sh -c "hostname \$host && $make_shm && \$*"
AGENT
chmod +x $dir/agent

case $flavor in
"Open MPI 4")
	export OMPI_MCA_plm=rsh OMPI_MCA_plm_rsh_agent=$dir/agent OMPI_MCA_plm_rsh_no_tree_spawn=1 \
		OMPI_MCA_oob_tcp_if_include=mpi0 OMPI_MCA_orte_tmpdir_base=$dir OMPI_MCA_btl=self,vader,tcp
	;;
"Open MPI 5")
	export PRTE_MCA_plm=ssh PRTE_MCA_plm_ssh_agent=$dir/agent PRTE_MCA_plm_ssh_no_tree_spawn=1 \
		PRTE_MCA_prte_if_include=mpi0 PRTE_MCA_prte_tmpdir_base=$dir OMPI_MCA_btl=self,sm,tcp
	;;
MPICH)
	# Over UCX's TCP, MPICH 4.0 often hangs in MPI_Finalize, in plain C too. So its
	# network is System V memory here; it still sees separate hosts.
	export UCX_TLS=self,sysv
	"$mpirun" -launcher rsh -launcher-exec $dir/agent -iface mpi0 -hosts "$slots" -n $total "$@"
	exit
	;;
esac

# The hosts share the real cores, so ranks are unbound and yield while they wait.
export OMPI_MCA_pml=ob1 OMPI_MCA_osc=^ucx OMPI_MCA_btl_tcp_if_include=mpi0 OMPI_MCA_mpi_yield_when_idle=1
"$mpirun" --allow-run-as-root --host "$slots" -n $total --bind-to none "$@"
exit # keeps the shell as process 1, which reaps orphans
