//go:build mutants

package collectives_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// A mutant is the engine with one mechanism removed, and the test that must fail
// without it. Paths are below internal/, except those of this package.
var mutants = map[string]struct{ file, old, new, pkg, test string }{
	"the doorbell":             {"transport/overshm/send.go", "l.ringDoorbell(wantsFrames)", "", "match", "OfEverySize"},
	"the doorbell for room":    {"transport/overshm/receive.go", "l.ringDoorbell(wantsRoom)", "", "transport/overshm", "Doorbell"},
	"the doorbell's write":     {"shm/peer_linux.go", "uintptr(unsafe.Pointer(&ring)), 1)", "uintptr(unsafe.Pointer(&ring)), 0)", "shm", "Doorbell"},
	"the wake after a counter": {"shmalgo/await.go", "h.waiter.Context.NotifyMember(member)", "_ = member", "shmalgo", "Woken"},
	"the wrap of counters":     {"shmalgo/await.go", "int32(value-target) >= 0", "value >= target", "shmalgo", "Wrap"},
	"the wrap of rings":        {"transport/overshm/send.go", "int32(count-l.released) > 0", "count > l.released", "transport/overshm", "Wrap"},
	"the bit of a ring":        {"transport/overshm/send.go", "word.Or(bit)", "", "transport/overshm", "IdleRings"},
	"the limit on held cells":  {"transport/overshm/send.go", "l.held+cells > maxHeld", "false", "transport/overshm", "Stopped"},
	"the look before dirtying": {"transport/overshm/receive.go", "e.sequence.Load() == sequence", "e != nil", "transport/overshm", "Forgotten"},
	"keeping dirtied cells":    {"transport/overshm/send.go", "*l.run(dirtied - 1) = run{}", "", "transport/overshm", "Forgotten"},

	"the reset of a node":     {"shmalgo/tree.go", "arrivals.Store(0)", "", "shmalgo", "Woken"},
	"comparing in the tree":   {"shmalgo/tree.go", "*h.signatureOf(child) == *s", "child >= 0", "..", "CrowdedHosts/one_host"},
	"a conflict from below":   {"shmalgo/tree.go", "h.node(b.id).signature = call.Signature{}", "", "shmalgo", "AnyRankThatDiffers"},
	"watching the next rank":  {"shmalgo/await.go", "(h.me + 1) % len(h.members)", "0", "..", "TreeNotices"},
	"following the topology":  {"shmalgo/tree.go", "domains[rank][level] == domains[ranks[0]][level]", "true", "shmalgo", "EachDomainOnce"},
	"the tree":                {"shmalgo/host.go", "h.path = pathFrom(me, buildTree(domains))", "", "..", "Growth/.*one_host"},
	"rounds of shares":        {"shmalgo/rounds.go", "wanted*s.width > StageSize", "wanted < 0", "..", "SharesDoNot"},
	"rank order in rounds":    {"shmalgo/reduce.go", "order == RankOrder", "false", "..", "CrowdedHosts/one_host"},
	"two pipeline buffers":    {"shmalgo/pipeline.go", "segment%2*MaxSegment", "segment*0", "shmalgo", "FollowersWork"},
	"packing small blocks":    {"team/move.go", "op.packed != nil && small", "small && false", "..", "Growth/.*round_robin"},
	"packing AllToAll":        {"team/packed.go", "len(t.Ranks) > maxDirect", "len(t.Ranks) > maxDirect<<20", "..", "Growth/.*round_robin"},
	"long parts as messages":  {"team/move.go", "c.Uneven && c.Pattern == call.AllToAll", "false", "..", "Growth/.*one_host"},
	"reserving the rest":      {"team/memory.go", "me == 0 && rest > 0", "false", "..", "ReservesItsOwn"},
	"telling those who asked": {"transport/tcp/roster.go", "about.askers = append(about.askers, asker)", "", "transport/tcp", "OtherBlocks"},

	"the tree of a roll call":       {"team/rolltree.go", "fanOut = 32", "fanOut = 1 << 20", "..", "ThroughATree"},
	"asking the silent":             {"team/rolltree.go", "r.ask(offset, 0)", "_ = offset", "..", "PastStopped"},
	"telling past the silent":       {"team/rollcall.go", "!brought ||", "!brought && false ||", "..", "PastStopped"},
	"telling past a late head":      {"team/rollcall.go", "b.Marks[head] != present", "false", "..", "PastStopped"},
	"a late rank asked twice":       {"team/control.go", "entered = s.entered", "", "..", "PastStopped"},
	"waiting for a slow caller":     {"team/rollcall.go", "limit += treeTime", "limit -= stagger(len(t.Ranks) - 1)", "..", "SlowestRollCall"},
	"the report for a started call": {"team/stall.go", "s.entered == t.Entered()", "s == nil", "..", "StartedInTime"},
	"no report for a late call":     {"team/stall.go", "s.entered == t.Entered()", "s != nil", "..", "StartedInTime"},
	"awaiting another's report":     {"team/rollcall.go", "slices.Contains(others.Marks, left)", "false", "..", "LeftForAnother"},
	"one roll call for warnings":    {"team/control.go", "m.Call == t.Entered()", "false", "..", "WasAsked"},

	"the signal of a request":  {"match/request.go", "r.signal.Notify()", "", "match", "OfEverySize"},
	"the look after enlisting": {"progress/wait.go", "if c.Met() {\n\t\treturn\n\t}", "", "progress", "Enlisting"},
	"arming before the look":   {"progress/background.go", "b.source.Arm()", "", "progress", "EverySleeper"},
	"the hand-over":            {"progress/wait.go", "e.HandOver(m)", "", "progress", "EndsTheStandby"},
	"the news of work":         {"progress/background.go", "e.armed.Load() && e.armed.Swap(false)", "false", "progress", "WithoutADoorbell"},
	"resuming on a tick":       {"progress/background.go", "b.resumeDeferred()", "", "progress", "Deferred"},
	"polling MPI":              {"match/poll.go", "case !e.net.NeedsPolling():", "case e.host.Load() != nil || !e.net.NeedsPolling():", "..", "UsersMPI"},
	"deferring a queue":        {"../queue.go", "g.turn.Unlock()\n\tq.engine.Defer(&q.task)", "g.turn.Unlock()", "..", "ConformanceInProcess/3_ranks_unshared"},

	"sending nothing in Close":       {"match/context.go", "c.closing = cause", "", "match", "NothingMore"},
	"turns at copying":               {"match/copy.go", "if p.inCopiers.listed() {", "if false {", "match", "HoldUpNoOther"},
	"the backlog at Close":           {"match/endpoint.go", "e.divertBacklog(r)", "_ = r", "match", "Outlives"},
	"credit":                         {"match/receive.go", "p.owed >= window/2", "false", "match", "Bounded"},
	"the window":                     {"match/send.go", "<= window", "<= window<<10", "match", "Bounded"},
	"the credit of a withdrawal":     {"match/receive.go", "p.credit(m)\n\t\t\tp.discard(m)", "p.discard(m)", "match", "WindowBack"},
	"holding back later sends":       {"match/rendezvous.go", "p.holding = r", "", "match", "Crosses"},
	"a receive's place in line":      {"match/receive.go", "later.order > r.order", "false", "match", "Crosses"},
	"the handle's verdict":           {"transport/overshm/handle.go", "CompareAndSwap(id<<idShift, id<<idShift|matched)", "Or(matched) >= 0", "match", "BeatsItsFrames"},
	"waiting out a read":             {"match/cancel.go", "host.Revoke(rv.handle) ||", "host.Revoke(rv.handle) || true ||", "match", "WhileItsBufferIsRead"},
	"the context at a match":         {"match/receive.go", "r == nil || r.ctx.Err() == nil", "true", "match", "ContextHasEnded"},
	"the watcher":                    {"match/channel.go", "e.watch(r)", "", "..", "ConformanceInProcess/3_ranks$"},
	"the last frames of a peer":      {"match/endpoint.go", "\te.deliverFromRing(rank)\n", "", "match", "LastFrames"},
	"the greeting":                   {"match/context.go", "c.endpoint.greet(p.route)", "", "match", "NetworkTells"},
	"waking a wait for any":          {"match/request.go", "progress.AnyRequest.Notify()", "", "..", "WithoutNaps/hosts"},
	"the flush before the barrier":   {"msgalgo/sparse.go", "out[i].Peer != p.Members[p.Me]", "false", "..", "SlowLink"},
	"dropping idle tags":             {"match/tags.go", "c.sweep()", "", "..", "TagsThatAreDone"},
	"keeping busy tags":              {"match/tags.go", "&& ch.settle()", "", "..", "ConformanceInProcess/3_ranks$"},
	"moving parts that overlap":      {"../extents.go", "move(e.part)", "", "..", "ConformanceInProcess/3_ranks$"},
	"the flush of a suspect":         {"team/detector.go", "flushes: d.flush(waits)", "flushes: nil", "..", "SlowLinkIsNoDeadlock"},
	"telling a look from a wait":     {"progress/done.go", "wordsOf(m.c) == m.idle", "false", "..", "SlowRankIsNoDeadlock/a_look"},
	"a member that is behind":        {"deadlock/graph.go", "known && g.entered < w.Number", "known && false", "..", "BesideASlowRank"},
	"a collective in the background": {"deadlock/graph.go", "w.Number > 0 && peer.runsInBackground(w)", "false", "..", "SlowRankIsNoDeadlock/background_of_a_wait"},
	"telling a request's uses":       {"../started.go", "state >= use+nextUse", "false", "..", "ConformanceInProcess/3_ranks$"},
	"the lock on native creations":   {"team/native.go", "t.Job.Net.Rank() == slices.Min(among.Members)", "slices.Min(among.Members) > 1<<20", "..", "OneAtATime"},
}

func TestEveryMutantFails(t *testing.T) {
	for name, m := range mutants {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path, err := filepath.Abs(filepath.Join("internal", m.file))
			require.NoError(t, err)
			source, err := os.ReadFile(path)
			require.NoError(t, err)
			require.Equal(t, 1, strings.Count(string(source), m.old), "places to mutate")

			mutated, overlay := filepath.Join(t.TempDir(), "mutated.go"), filepath.Join(t.TempDir(), "overlay.json")
			require.NoError(t, os.WriteFile(mutated, []byte(strings.Replace(string(source), m.old, m.new, 1)), 0o600))
			replacements, err := json.Marshal(map[string]map[string]string{"Replace": {path: mutated}})
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(overlay, replacements, 0o600))

			test := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-vet", "off", "-short", "-failfast",
				"-timeout", "25s", "-run", m.test, "./"+filepath.Join("internal", m.pkg))
			test.Env = append(os.Environ(), "TUTTI_TEST_TIMEOUT=20s")
			output, err := test.CombinedOutput()
			require.Error(t, err, "no test misses it:\n%s", output)
			require.Regexp(t, `--- FAIL|test timed out|deadlock|panic:`, string(output))
		})
	}
}
