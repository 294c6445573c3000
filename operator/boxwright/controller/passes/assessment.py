"""Gathering what the planner needs for one Box. It changes nothing, so a dry run uses it too."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from datetime import timedelta
from enum import Enum, auto
from functools import partial

from boxwright.api import consent
from boxwright.api.box import Box
from boxwright.api.box_class import BoxClassSpec
from boxwright.api.host import BoxHostSpec
from boxwright.api.hotplug import HotplugPolicy
from boxwright.api.quantities import amounts_of
from boxwright.api.reasons import Reason
from boxwright.api.record import Record
from boxwright.controller.admission import authorship, census, requests
from boxwright.controller.admission.readings import Readings
from boxwright.controller.hosts.connections import HostConnection, Obstacle
from boxwright.controller.passes import prerequisites
from boxwright.controller.passes.context import Context
from boxwright.controller.passes.findings import Planned, Unplanned
from boxwright.controller.passes.inspection import Inspector
from boxwright.controller.reporting import status
from boxwright.controller.scheduling.resting import is_at_rest
from boxwright.resize import automatic, elastic, examining, limits, planner, quota, upgrade
from boxwright.resize.faults import Unexpected
from boxwright.resize.ledger import Nodes
from boxwright.resize.plan import Cause, Change, Plan, Situation
from boxwright.resize.recording import record_of
from boxwright_backends.contract import BackendError, Guest, NotAnswering, Unreachable
from boxwright_backends.gathering import both
from boxwright_backends.sizes import Part, Size, parse_exact

_LEFT_ALONE = (Reason.SUSPENDED, Reason.RESIZE_FAILED)


class Purpose(Enum):
    DRY_RUN = auto()
    REPORT = auto()
    ACT = auto()
    """Admit a plan that goes ahead, and make its record."""


def known_target(box: Box, context: Context) -> Size | None:
    """The Box's target, found with no call to its host. None for a preset that its class does not have."""
    box_class = context.store.classes.get(("", box.spec.class_name))
    try:
        return planner.target_of(box, box_class.spec if box_class else BoxClassSpec())
    except ValueError:
        return None


def following_its_target(box: Box, context: Context) -> Box:
    """The Box with its consent spent, if that was for a target which it has given up."""
    target = known_target(box, context)
    return box if target is None else consent.follow_target(box, target)


class Assessment:
    def __init__(
        self,
        box: Box,
        context: Context,
        purpose: Purpose,
        named: Collection[Part] | None = None,
        *,
        wants_mounts: bool = False,
    ) -> None:
        self._box = upgrade.with_present_rules(following_its_target(box, context))
        self._wants_mounts = wants_mounts
        self._is_owed_another_look = False
        self._context = context
        self._admission = context.admission
        self._purpose = purpose
        self._named = named
        self._began_at = context.clock.elapsed()

    async def make(self, guest: Guest | None = None) -> Planned | Unplanned:
        try:
            return await self._make(guest)
        except Obstacle as error:
            obstacle = error
        except BackendError as error:
            obstacle = self._context.hosts.obstacle_from(error, self._box.spec.host)
        except Exception as error:
            fault = Unexpected.logged(error, f"the assessment of the Box {'/'.join(self._box.key)}")
            obstacle = self._context.hosts.obstacle_from(fault, self._box.spec.host)
        unseen = status.with_guest_unread(self._box, obstacle.reason)
        return Unplanned(unseen, obstacle.reason, obstacle.message, obstacle.is_tentative)

    async def _make(self, guest: Guest | None) -> Planned:
        store, host = self._context.store, self._context.hosts.named(self._box.spec.host)
        box_class = prerequisites.class_of(self._box, store)
        prerequisites.check_access(self._box, host)
        target = prerequisites.target_of(self._box, box_class, host, store)
        self._box = status.with_target(self._box, target)
        connection = self._context.hosts.to(host)
        async with connection.in_use():
            guest = guest or await self._look(connection, host.spec)
            prerequisites.check_access(self._box, host, guest.name)
            prerequisites.check_claim(self._box, guest, self._context)
            self._box = status.with_guest_made_again(self._box, guest)
            inspector = await self._inspect(guest, connection, host.spec)
            guest, now = inspector.guest, self._context.clock.now()
            was_elastic = {*elastic.ranges_of(self._box), *amounts_of(self._box.status.falling)}
            self._box = elastic.with_ranges(self._box, target, guest.size, now)
            if guest.node not in connection.nodes and guest.node not in await connection.read_capacity():
                raise Unreachable(f"The guest's node {guest.node} is offline.")
            situation = Situation(
                box=self._box,
                box_class=box_class,
                other_classes=prerequisites.other_classes(self._box, host, store, guest.name),
                host=host.spec,
                target=target,
                guest=guest,
                node=connection.nodes[guest.node],
                now=now,
                memory_offline=int(parse_exact(Part.MEMORY, self._box.status.offline_memory or 0)),
                named=self._named,
                was_elastic=was_elastic,
                lapsed=inspector.lapsed,
            )
            situation = self._with_wishes(situation, connection)
            found = await self._plan_for_spec(situation, connection)
            if not found.record and (rest := automatic.left_to_it(situation, found.plan)):
                found = await self._plan_by_itself(rest, found)
            if found.record or not found.follows_up or self._purpose is not Purpose.ACT:
                return found
            found = replace(found, why_no_answer=await _why_not_answering(guest, connection))
            return await self._admit(
                found.situation, self._readings((), connection), lambda _: self._with_record(found)
            )

    async def _plan_for_spec(self, situation: Situation, connection: HostConnection) -> Planned:
        first = planner.plan(situation)
        is_left_alone = any(cause.reason in _LEFT_ALONE for cause in first.causes)
        if (first.changes or first.restarts) and not is_left_alone:
            return await self._plan_closely(situation, first, connection)
        return self._planned(situation, first, connection)

    async def _plan_by_itself(self, observed: Situation, found: Planned) -> Planned:
        first = automatic.plan(observed)
        constraints = list(first.constraints)
        for turn in automatic.in_turns(first, observed):
            decided = await self._take_turn(turn, found)
            constraints += decided.automatic.constraints if decided.automatic else ()
            if decided.automatic and decided.automatic.goes_ahead:
                going = replace(decided.automatic, constraints=automatic.gravest_first(constraints))
                return replace(decided, automatic=going)
        return replace(
            found, automatic=replace(first, changes=(), constraints=automatic.gravest_first(constraints))
        )

    async def _take_turn(self, turn: Situation, found: Planned) -> Planned:
        first = automatic.plan(turn)
        examined, readings = await self._examine(turn, first, found.connection)

        def decide(situation: Situation) -> tuple[Planned, Record | None]:
            if self._admission.ledger.is_resizing(situation.guest.identity, but_for=self._box.key):
                return found, None
            decided = replace(found, automatic=automatic.plan(situation), automatic_situation=situation)
            return self._with_record(decided) if decided.work.goes_ahead else (decided, None)

        return await self._admit(examined, readings, decide)

    async def _examine(
        self, situation: Situation, first: Plan, connection: HostConnection
    ) -> tuple[Situation, Readings]:
        """Examine the guest, and read the room meanwhile."""
        readings = self._readings(first.changes, connection)
        examined, _ = await both(
            examining.examined(situation, first, connection.backend), readings.read_room_early(situation)
        )
        return examined, readings

    def _readings(self, changes: Sequence[Change], connection: HostConnection) -> Readings:
        return Readings(changes, connection, self._admission, self._context.store, self._context.clock)

    async def _admit(
        self,
        examined: Situation,
        readings: Readings,
        decide: Callable[[Situation], tuple[Planned, Record | None]],
    ) -> Planned:
        """Have `decide` judge the situation as it is now, with the room and quotas that the changes take."""
        store, (room, guests) = self._context.store, await readings.at_admission(examined)

        def decide_now(nodes: Nodes, in_flight: list[Record]) -> tuple[Planned, Record | None]:
            situation = replace(
                examined,
                node=nodes.get(examined.guest.node, examined.node),
                in_flight=in_flight,
                counted_guests=census.counting_for(self._box.key[0], guests, store) if guests else None,
                holds=store.holds.by_index("box", self._box.key),
                now=self._context.clock.now(),
            )
            return decide(situation)

        return self._admission.ledger.admit(self._box.key, self._box.spec.host, room, decide_now)

    async def _look(self, connection: HostConnection, host: BoxHostSpec) -> Guest:
        """Observe the guest. A glance is enough only if it shows that nothing has changed."""
        box = self._box
        if box.status.guest and is_at_rest(box):
            guest = await connection.backend.glance(box.guest_name)
            if (
                guest.identity == box.status.guest.id
                and status.with_guest(box, guest, host).status == box.status
            ):
                return guest
        return await connection.backend.observe(box.guest_name)

    async def _inspect(self, guest: Guest, connection: HostConnection, host: BoxHostSpec) -> Inspector:
        box, is_dry_run = self._box, self._purpose is Purpose.DRY_RUN
        is_edited = box.status.observed_generation != box.metadata.generation and self._purpose is Purpose.ACT
        inspector = Inspector(box, guest, connection.backend, self._context.clock.now())
        await inspector.run(
            is_waiting=not is_dry_run and box.key in self._admission.examinations,
            is_in_a_hurry=bool(box.status.guest) and (is_edited or is_dry_run),
            wants_mounts=self._wants_mounts,
            may_plug=not (box.spec.suspend or host.suspend or host.hotplug is HotplugPolicy.OFF),
        )
        self._box, self._is_owed_another_look = inspector.box, inspector.is_owed_another_look
        return inspector

    def _with_wishes(self, situation: Situation, connection: HostConnection) -> Situation:
        usage, is_dry_run, size = self._context.usage, self._purpose is Purpose.DRY_RUN, situation.guest.size
        if not is_dry_run:
            usage.follow(situation, connection.backend.use_seconds)
        if not (wishes := usage.wishes(situation, of_autosize=not is_dry_run)):
            return situation
        boost = elastic.boost_of(self._box, situation.now)
        boosted = [part for part, within in elastic.ranges_of(self._box).items() if within.boosted]
        back = {
            part: size[part] for part in boosted if part not in boost and wishes[part].amount >= size[part]
        }
        self._box = elastic.with_boosts_over(self._box, back)
        still_wished = {part: wish for part, wish in wishes.items() if part in elastic.ranges_of(self._box)}
        return replace(situation, box=self._box, wishes=still_wished)

    async def _plan_closely(self, observed: Situation, first: Plan, connection: HostConnection) -> Planned:
        examinations, is_dry_run = self._admission.examinations, self._purpose is Purpose.DRY_RUN

        async def admit(examined: Situation, readings: Readings, *, is_fresh: bool) -> Planned:
            decide = partial(self._decide, connection, is_fresh=is_fresh)
            return await self._admit(examined, readings, decide)

        if not is_dry_run and (recalled := examinations.recall(observed)):
            found = await admit(recalled, self._readings(first.changes, connection), is_fresh=False)
            if not found.plan.goes_ahead:
                return found
        examined, readings = await self._examine(observed, first, connection)
        found = await admit(examined, readings, is_fresh=True)
        if found.plan.causes and not is_dry_run:
            examinations.keep(observed, examined, found.plan)
        return found

    def _decide(
        self, connection: HostConnection, situation: Situation, *, is_fresh: bool
    ) -> tuple[Planned, Record | None]:
        plan = planner.plan(situation)
        if self._admission.ledger.is_resizing(situation.guest.identity, but_for=self._box.key):
            busy = Cause(Reason.GUEST_BUSY, "Another Box's resize of this guest is still in flight.")
            plan = replace(plan, causes=[*plan.causes, busy])
        found = self._planned(situation, plan, connection)
        return self._with_record(found) if plan.goes_ahead and is_fresh else (found, None)

    def _planned(self, situation: Situation, plan: Plan, connection: HostConnection) -> Planned:
        box = status.with_plan(self._box, situation, plan)
        return Planned(box, plan, situation, connection, is_owed_another_look=self._is_owed_another_look)

    def _with_record(self, found: Planned) -> tuple[Planned, Record | None]:
        if found.why_no_answer or not (self._purpose is Purpose.ACT and self._admission.fence.may_begin):
            return found, None
        work, situation = found.work, found.automatic_situation or found.situation
        if seconds := self._seconds_to_hold_back(work.changes, situation, found.connection):
            return replace(found, held_back_until=situation.now + timedelta(seconds=seconds)), None
        served = requests.ids_served_by(self._box, situation.target, self._context.store, work.origin)
        author = authorship.author_of(work, situation, self._context.store)
        record = record_of(work, situation, self._admission.owner, served, author)
        return replace(found, record=record), record

    def _seconds_to_hold_back(
        self, changes: Sequence[Change], situation: Situation, connection: HostConnection
    ) -> float:
        """The last operator may have sent a growth that no record shows, as its Box has been deleted.

        Only room that was read after that has landed will do. A small growth goes ahead: it may be a rescue.
        """
        landed_by = (
            self._admission.fence.seized_at(self._box.spec.host) + connection.backend.late_effect_seconds
        )
        if landed_by <= self._began_at:
            return 0
        is_small = limits.is_ample(changes, situation) and quota.is_ample(
            changes, situation, situation.in_flight
        )
        return 0 if is_small else landed_by - self._began_at


async def _why_not_answering(guest: Guest, connection: HostConnection) -> str:
    """Why the guest does not answer, or nothing. Recording a follow-up for it would only block its edits."""
    try:
        await connection.backend.measure(guest)
    except NotAnswering as error:
        return str(error)
    return ""
