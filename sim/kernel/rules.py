"""What happens at a station's event: arrive or finish, hand over, stall, resume, overflow."""

import numpy as np

from tupleflow.models.hashing import mix
from tupleflow.models.jit import Int, Record, inlined, prefetch, rarely
from tupleflow.models.ticks import END, NEVER, NO_MARK
from tupleflow.sim.kernel.arrivals import pass_arrival
from tupleflow.sim.kernel.calendar import schedule
from tupleflow.sim.kernel.draws import GOLDEN, STRIDE, salted, scramble
from tupleflow.sim.kernel.extras import completes_quorum, expire, expired, note_served
from tupleflow.sim.kernel.groupings import choose
from tupleflow.sim.kernel.hosts import first_done, leave_core
from tupleflow.sim.kernel.links import count_credits, forward, transmit
from tupleflow.sim.kernel.markers import end_round, pass_marker, queue_marker, send_marker
from tupleflow.sim.kernel.pool import (
    absorb,
    allocate,
    append,
    count_in,
    count_out,
    deliver,
    drop,
    pop,
    release,
)
from tupleflow.sim.kernel.service import draw_service, head_due, stamp, start
from tupleflow.sim.kernel.state import (
    BACKPRESSURE,
    CORES,
    DELAY_LINE,
    EXIT,
    HUNGRY,
    INBOX,
    LINK,
    MARKER,
    RETRANSMIT,
    RETRY_LINE,
    SINGLE,
    SINK,
    WAIT_ROOM,
    KernelState,
    is_special,
    on_cluster,
)
from tupleflow.sim.kernel.waits import begin_wait, end_wait

# In place of a number of copies: the head has left by other means, or must stay where it is.
_GONE, _STAYS = -1, -2


@inlined
def fire(state: KernelState, slot: Int, now: int, first_flow: int) -> None:
    """Run a station's event, and then resume, one after another, the senders that it frees."""
    while True:
        station = state.stations[slot]
        branch = 0
        if station.stalled:
            _resume(state, station, now)
            copies, output, branch = station.copies, station.output, station.branch
        elif slot >= first_flow:
            copies, output = 1, _arrive(state, station, np.uint32(slot - first_flow))
        elif is_special(state, station):
            if on_cluster(state) and station.kind == LINK:
                slot = _cross(state, slot, now)
                if slot == 0:
                    return
                continue
            if on_cluster(state) and station.kind == CORES:
                slot = _end_computing(state, slot, now)
                station = state.stations[slot]
            copies, output, branch = _finish_special(state, slot, now)
            if copies == _STAYS:
                return
        else:
            head = state.pool[station.head]
            copies, output = _finish(station, head), head.table

        if rarely(copies <= 0):
            if copies == 0:
                absorb(state, pop(state, station, now), now)
        elif not _hand_over(state, slot, now, copies, output, branch):
            return

        if slot >= first_flow:
            due = max(now, _next_arrival(state, slot, np.uint32(slot - first_flow), now))
        elif station.head != 0:
            due = head_due(state, slot, now)
            prefetch(state.pool, station.head)
            # Speed trick: a flush sends all its tuples in one event, with no turn of the calendar.
            if rarely(station.special) and station.flush != 0 and due == now:
                prefetch(state.pool, state.pool[station.head].next)
                if station.waiter == 0 and state.control[0].status == 0:
                    continue
        else:
            due = NEVER
            if rarely(station.kind == RETRY_LINE) and state.stations[station.behind].low == END:
                queue_marker(state, station.behind, now)
        if on_cluster(state) and station.special:
            if due != station.due:
                schedule(state, slot, due)
            slot = _freed(state, station, now)
            if slot == 0:
                return
            continue
        schedule(state, slot, due)
        if station.waiter == 0 or station.held >= station.room:
            return
        slot = station.waiter


@inlined
def _end_computing(state: KernelState, slot: Int, now: int) -> Int:
    """A host's event is the end of a subtask's service. Return that subtask."""
    done = first_done(state, state.hosts[state.stations[slot].host])
    leave_core(state, done, now)
    return done


@inlined
def _freed(state: KernelState, station: Record, now: int) -> Int:
    """The stalled sender that may go on after a special station's event, or 0."""
    if station.kind == WAIT_ROOM:
        room, station = station, state.stations[station.behind]
        if station.exhausted and room.held < room.window:
            station.exhausted = False
            station.room += 1
            if station.head != 0 and station.due == NEVER and not station.computing:
                start(state, room.behind, now)
    inbox = station
    if station.kind != INBOX:
        waiter = station.waiter
        if waiter != 0 and (station.held < station.room or not _blocks(station)):
            return waiter
        if station.inbox == 0:
            return np.uint32(0)
        inbox = state.stations[station.inbox]
    count_credits(inbox, state.stations[inbox.behind])
    return inbox.waiter if inbox.held < inbox.room else np.uint32(0)


@inlined
def _cross(state: KernelState, slot: int, now: int) -> Int:
    """The head of a link reaches its far end. Return a stalled sender that may go on, or 0."""
    link, pool = state.stations[slot], state.pool
    item = link.head
    link.head = pool[item].next
    schedule(state, slot, max(pool[link.head].ready, now) if link.head != 0 else NEVER)
    target = pool[item].onward
    inbox = state.stations[target]
    if link.site != inbox.site:
        forward(state, link.site, inbox.site, item, now)
        return np.uint32(0)
    inbox.pending -= 1
    awaited = pool[item].round != inbox.round
    if rarely(pool[item].table == MARKER):
        release(state, item)
    else:
        _land(state, target, item, now)
    if rarely(awaited):
        inbox.ahead -= 1
        if inbox.ahead == 0:
            end_round(state, target, now)
    return inbox.waiter if inbox.held < inbox.room else np.uint32(0)


@inlined
def _land(state: KernelState, slot: Int, item: int, now: int) -> None:
    """A tuple has come to the inbox that holds its place."""
    inbox, landed = state.stations[slot], state.pool[item]
    receiver = state.stations[inbox.behind]
    # Speed trick: with nothing in its way, it goes on with no event at the inbox.
    if inbox.head == 0 and receiver.held < receiver.room:
        count_out(inbox, now)
        landed.table = state.branches[landed.table].table
        _admit(state, inbox.behind, item, now)
        count_credits(inbox, receiver)
    else:
        landed.ready = now
        if append(state, inbox, item):
            schedule(state, slot, now)


@inlined
def _arrive(state: KernelState, station: Record, index: Int) -> Int:
    """Make a flow's next tuple, and return its routing table. Its age counts from its arrival."""
    flow, cursor = state.flows[index], state.cursors[index]
    station.head, station.held = allocate(state), 1
    item = state.pool[station.head]
    item.born, item.next, item.table, item.flow = cursor.due, 0, flow.table, index
    item.ident = item.root = scramble(flow.seed + np.uint64(cursor.count) * STRIDE)
    item.record = item.origin = flow.record
    item.result = item.outboxed = item.round = False
    item.form = SINGLE
    return flow.table


@inlined
def _next_arrival(state: KernelState, slot: int, index: Int, now: int) -> Int:
    flow, cursor = state.flows[index], state.cursors[index]
    if not rarely(flow.fed):
        pass_arrival(cursor, state.steps)
        return cursor.due
    watermark = state.records[flow.record].mark
    if watermark != NO_MARK:
        send_marker(state, slot, watermark, now)
    cursor.count += 1
    flow.record += 1
    if flow.record == flow.record_end:
        state.control[0].status |= HUNGRY
        cursor.due = NEVER
    else:
        cursor.due = state.records[flow.record].due
    return cursor.due


@inlined
def _finish(station: Record, head: Record) -> Int:
    """End a service, and return the number of tuples that it emits."""
    station.served += 1
    chance = salted(~head.ident, station.salt * GOLDEN)
    return (np.int64(station.ratio) + chance) >> 32


@inlined
def _finish_special(state: KernelState, slot: int, now: int) -> tuple[int, int, int]:
    """Like `_finish`; returns the copies, their first output, and a branch if it is settled."""
    station = state.stations[slot]
    head = state.pool[station.head]
    if rarely(head.table == MARKER):
        return _GONE if pass_marker(state, slot, now) else _STAYS, 0, 0
    if station.kind == RETRY_LINE:
        return 1, EXIT, head.table
    if on_cluster(state) and station.kind == WAIT_ROOM:
        end_wait(station, head)
        return head.amount, head.table, 0
    if rarely(expired(station, head, now)) and not head.outboxed:
        drop(state, station, pop(state, station, now), now)
        return _GONE, 0, 0
    copies = _finish(station, head)
    if station.content:
        copies = state.records[head.record].count
    own_result = head.outboxed and head.result and head.record == head.origin  # and no replay
    if head.outboxed:
        head.outboxed = False
        station.outbox -= 1
        count_in(station, now)
    if station.journalled and not own_result:
        note_served(state, station, head, now)
    if station.gather != 0 and not own_result:
        copies = int(completes_quorum(state, slot, head.root))
    if on_cluster(state) and station.wait_room != 0:
        room, head.amount = state.stations[station.wait_room], copies
        begin_wait(state, station.wait_room, pop(state, station, now), now + room.upcoming, now)
        draw_service(room)
        return _GONE, 0, 0
    return copies, head.table, 0


@inlined
def _hand_over(
    state: KernelState, slot: int, now: int, copies: int, output: Int, branch: int
) -> bool:
    """Send `copies` tuples on each of the head's outputs. Return False if the sender stalls."""
    station, branches, pool = state.stations[slot], state.branches, state.pool
    head = pool[station.head]
    while True:
        described = branches[output]
        last = (copies == 1) & (not described.more)
        ident, record = head.ident, head.record
        if not last:
            serial = (copies << 32) + output - head.table if described.more else copies
            ident = mix(ident + station.salt * np.uint64(serial))
        if rarely(station.content):
            parent = state.records[record]
            record = np.uint32(
                parent.first + parent.stride * described.ordinal + parent.count - np.uint32(copies)
            )
        if branch == 0:
            branch = choose(state, output, ident, station.salt, record)
        chosen = branches[branch]
        receiver = state.stations[chosen.target]
        full = receiver.held >= receiver.room
        if full and _blocks(receiver):
            station.copies, station.output, station.branch = copies, output, branch
            _stall(state, slot, chosen.target, now)
            return False

        if last:  # The head itself travels on as its last copy.
            item = pop(state, station, now)
        else:
            item = allocate(state)
            pool[item] = head
            pool[item].ident = ident
            state.flows[head.flow].created += 1
        pool[item].table, pool[item].record = chosen.table, record
        chosen.sent += 1
        if rarely(described.count == 0):
            described.sent += 1
            state.pairs[described.table + chosen.ordinal] += 1
        if not full:
            if not (on_cluster(state) and receiver.kind == INBOX):
                _admit(state, chosen.target, item, now)
            else:
                count_in(receiver, now)
                if station.site == receiver.site:
                    _land(state, chosen.target, item, now)
                else:
                    transmit(state, station.site, chosen.target, station.size, item, now)
        elif receiver.kind == SINK:
            receiver.served += 1
            deliver(state, item, now)
        else:
            _overflow(state, station, branch, item, now)

        if last:
            return True
        branch = 0
        if described.more:
            output = np.uint32(output + max(described.count, 1))
        else:
            copies, output = copies - 1, head.table


@inlined
def _blocks(receiver: Record) -> bool:
    """Whether a sender waits at this full station, as it does if a place will free at once."""
    if receiver.kind == SINK:
        return False
    if receiver.overflow == BACKPRESSURE:
        return True
    held_up = receiver.stalled or receiver.down or receiver.exhausted or receiver.kind == INBOX
    return receiver.mean == 0 and not held_up


@inlined
def _admit(state: KernelState, slot: int, item: int, now: int) -> None:
    station = state.stations[slot]
    count_in(station, now)
    if is_special(state, station):
        stamp(state, station, item, now)
    if append(state, station, item):
        start(state, slot, now)
    elif rarely(station.special) and station.retention != 0:
        expire(state, slot, now)
    station.peak = max(station.peak, station.held)


@inlined
def _overflow(state: KernelState, sender: Record, branch: int, item: int, now: int) -> None:
    """Drop a tuple that met a full buffer, or put it in line to be offered again."""
    chosen, refused = state.branches[branch], state.pool[item]
    receiver = state.stations[chosen.target]
    if rarely(receiver.overflow == RETRANSMIT):
        refused.amount = refused.amount + 1 if sender.kind == RETRY_LINE else 1
        if refused.amount <= state.control[0].retry_limit:
            refused.table = branch
            chosen.sent -= 1
            receiver.retransmitted += 1
            line = state.stations[receiver.retry_line]
            count_in(line, now)
            stamp(state, line, item, now)
            if append(state, line, item):
                schedule(state, receiver.retry_line, now + line.delay)
            return
    drop(state, receiver, item, now)


@inlined
def _stall(state: KernelState, slot: int, target: int, now: int) -> None:
    station, receiver = state.stations[slot], state.stations[target]
    station.stalled, station.stalled_on, station.next_waiter = True, target, 0
    station.stalled_time -= now
    if rarely(station.kind == DELAY_LINE):
        station.room = 0
        station.stood -= now if station.flush == 0 else 0
    # Speed trick: no branch on whether it is first. Station 0's `next_waiter` is never read.
    first = receiver.waiter == 0
    state.stations[receiver.last_waiter * (not first)].next_waiter = slot
    receiver.waiter += slot * first
    receiver.last_waiter = slot
    if station.due != NEVER:
        schedule(state, slot, NEVER)


@inlined
def _resume(state: KernelState, station: Record, now: int) -> None:
    """Take the first waiter off the list of the station that it is stalled on."""
    state.stations[station.stalled_on].waiter = station.next_waiter
    station.stalled = False
    station.stalled_time += now
    if rarely(station.kind == DELAY_LINE):
        station.room = station.window
        station.stood += now if station.flush == 0 else 0
