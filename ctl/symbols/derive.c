// SPDX-License-Identifier: GPL-2.0-only
/*
 * Follows every path through the code, and keeps a frame_state for each instruction.
 *
 * Two things cannot be read from instructions: whether a call returns, and what the state is
 * in a block that no known jump leads to, which may start a function or be a case of a switch.
 * So each is a trial. Its paths are followed, and all is undone if one of them contradicts it:
 * by returning with a frame left, or by joining a path that has another frame. A call with a
 * stack pointer that is not aligned speaks against it too. Code that passes no trial gets no rule.
 */
#include "symbols/derive.h"
#include "symbols/frame_state.h"
#include "util/map.h"

/* These bound the memory of one study, at some 60 MiB. */
#define MAX_NODES  (1 << 18)
#define MAX_STATES (1 << 17)
/* How many of the nearest indirect jumps a block is tried as the target of. */
#define MAX_SWITCHES 3
#define MAX_REACH    4096
/* From clone(2) to the call of the new thread's function; from a program's start to its call. */
#define MAX_ROOT_SIZE 64

enum call_end {
	CALL_UNSEEN,
	CALL_PENDING, /* or its trial failed */
	CALL_RETURNS,
};

struct insn_node {
	uint64_t addr;
	struct insn insn;
	uint32_t state; /* before it; 0 while no path leads here */
	uint32_t trial; /* that first reached it */
	uint8_t call_end;
};

struct undo {
	uint32_t node, state;
	uint8_t call_end;
};

/* What a trial's paths have shown. */
struct evidence {
	bool confirmed; /* one returned, or joined a path that was known */
	bool is_odd; /* one did what compiled code does not, so the trial must be confirmed */
	bool made_call, made_syscall, had_frame;
	bool open; /* one ended in a trap, or left the code at hand */
};

struct study {
	struct code *code;
	const struct arch *arch;
	uint64_t low, high;
	struct map by_addr; /* to 1 + the index of the node */

	ARRAY(struct insn_node) nodes;
	ARRAY(struct frame_state) states;
	ARRAY(struct undo) journal;
	ARRAY(uint32_t) work;
	ARRAY(uint32_t) calls; /* whose returns are to be tried */
	ARRAY(uint32_t) switches; /* the indirect jumps from within a frame */

	uint64_t seed; /* where the trial of a block began */
	uint32_t trial, seed_trial;
	bool is_strict; /* the trial is of a return, and fails at the first odd thing */
	struct evidence seen;
	uint64_t furthest; /* in the range, of the instructions that have a frame */
	uint64_t clone_start,
		clone_end; /* from the system call to the end of the new thread's call */
};

/* What a block's trial must show, beyond that nothing speaks against its state. */
enum need {
	NEED_NOTHING,
	NEED_CALL, /* or to be confirmed */
	NEED_CONFIRMED,
};

/* What undoing a trial goes back to. */
struct mark {
	size_t journal, states, calls, switches;
	struct evidence seen;
	uint64_t furthest;
};

static enum start_kind start_at(const struct code *code, uint64_t addr)
{
	return code_holds(&code->bytes, addr) ? code->starts[addr - code->bytes.addr] : START_NONE;
}

/* Valid until the next call. */
static struct insn_node *node_at(struct study *s, uint64_t addr)
{
	struct map_entry *entry = map_at(&s->by_addr, addr);

	s->code->budget--;
	if (!entry->value) {
		struct insn_node *node = array_push(&s->nodes);

		node->addr = addr;
		insn_decode(&node->insn, s->arch, &s->code->bytes, addr);
		entry->value = s->nodes.n;
	}
	return &s->nodes.v[entry->value - 1];
}

static bool is_spent(const struct study *s)
{
	return s->code->budget < 0 || s->nodes.n > MAX_NODES || s->states.n > MAX_STATES;
}

static void log_node(struct study *s, const struct insn_node *node)
{
	array_add(&s->journal, ((struct undo){ node - s->nodes.v, node->state, node->call_end }));
}

/* Most instructions change nothing, and share their state with the one before. */
static uint32_t keep_state(struct study *s, const struct frame_state *state, uint32_t like)
{
	if (like && !memcmp(state, &s->states.v[like], sizeof(*state)))
		return like;
	array_add(&s->states, *state);
	return s->states.n - 1;
}

static bool arrive(struct study *s, uint64_t addr, uint32_t index, bool in_loop)
{
	struct frame_state merged = s->states.v[index];
	struct insn_node *node;

	if (!code_holds(&s->code->bytes, addr)) {
		s->seen.open = true;
		return true;
	}
	if (addr != s->seed && start_at(s->code, addr) >= START_FUNCTION &&
	    frame_state_is_bare(&merged, s->arch)) {
		s->seen.confirmed = true;
		return true;
	}
	node = node_at(s, addr);
	if (node->state) {
		if (!frame_state_merge(&merged, s->arch, &s->states.v[node->state], in_loop))
			return false;
		s->seen.confirmed |= node->trial < s->seed_trial;
		index = keep_state(s, &merged, node->state);
		if (index == node->state)
			return true;
	} else {
		node->trial = s->trial;
	}
	log_node(s, node);
	node->state = index;
	array_add(&s->work, node - s->nodes.v);
	return true;
}

static bool is_misaligned(const struct study *s, const struct frame_state *state)
{
	return state->regs[s->arch->sp].base == BASE_CFA && state->regs[s->arch->sp].offset % 16;
}

static bool note_oddity(struct study *s)
{
	s->seen.is_odd = true;
	return !s->is_strict;
}

/* A call that leaves no return address follows clone(2), and is a new thread's first. */
static bool note_clone(struct study *s, const struct insn_node *call)
{
	for (uint64_t addr = call->addr; call->addr - addr < MAX_ROOT_SIZE; addr--) {
		uint64_t index = map_get(&s->by_addr, addr);
		const struct insn_node *node = &s->nodes.v[index ? index - 1 : 0];

		if (index && node->state && node->insn.flow == FLOW_SYSCALL) {
			s->clone_start = addr + node->insn.size;
			s->clone_end = call->addr + call->insn.size;
			return true;
		}
	}
	return false;
}

static bool visit_call(struct study *s, struct insn_node *node, const struct frame_state *after)
{
	if (!frame_state_has_return_address(after, s->arch))
		return note_clone(s, node);
	if (is_misaligned(s, after) && !note_oddity(s))
		return false;
	s->seen.made_call = true;
	if (node->call_end == CALL_RETURNS)
		return arrive(s, node->addr + node->insn.size, keep_state(s, after, node->state),
			      false);
	if (node->call_end == CALL_UNSEEN) {
		log_node(s, node);
		node->call_end = CALL_PENDING;
		array_add(&s->calls, node - s->nodes.v);
	}
	return true;
}

/* A return, or a jump whose target is not known. */
static bool visit_exit(struct study *s, const struct insn_node *node,
		       const struct frame_state *state)
{
	bool must_be_bare = node->insn.flow == FLOW_RETURN || node->insn.is_by_pointer;

	if (frame_state_is_bare(state, s->arch)) {
		s->seen.confirmed |= must_be_bare || (s->seen.had_frame && !s->seen.is_odd);
		return true;
	}
	if (frame_state_is_overdrawn(state, s->arch))
		return false;
	if (!must_be_bare) {
		array_add(&s->switches, node - s->nodes.v);
		return true;
	}
	/* A function may restore its stack pointer in a way that is not followed here. */
	return state->regs[s->arch->sp].base != BASE_CFA &&
	       (s->seen.had_frame || start_at(s->code, s->seed) >= START_FUNCTION);
}

static bool visit(struct study *s, struct insn_node *node)
{
	struct frame_state state = s->states.v[node->state];
	struct value sp = state.regs[s->arch->sp];
	uint64_t addr = node->addr;
	struct insn insn = node->insn;
	uint32_t before = node->state;

	if (sp.base == BASE_CFA && !frame_state_is_bare(&state, s->arch)) {
		/* Only vfork() and clone() do that. */
		if (frame_state_is_overdrawn(&state, s->arch) && !s->seen.made_syscall &&
		    start_at(s->code, s->seed) < START_FUNCTION)
			return false;
		s->seen.had_frame = true;
		if (addr < s->high)
			s->furthest = MAX(s->furthest, addr);
	}
	s->seen.made_syscall |= insn.flow == FLOW_SYSCALL;
	if (frame_state_uses_callers(&state, &insn) && !note_oddity(s))
		return false;
	if (insn.flow == FLOW_INVALID || !frame_state_apply(&state, s->arch, &insn))
		return false;
	if (insn.flow == FLOW_CALL)
		return visit_call(s, node, &state);
	if (insn.flow == FLOW_RETURN || (insn.flow == FLOW_JUMP && !insn.is_direct))
		return visit_exit(s, node, &state);
	if (insn.flow == FLOW_TRAP) {
		s->seen.open = true;
		return true;
	}
	if (insn.is_direct && !arrive(s, insn.target, before, insn.target <= addr))
		return false;
	return insn.flow == FLOW_JUMP ||
	       arrive(s, addr + insn.size, keep_state(s, &state, before), false);
}

/* Follows the paths from an address up to their calls. False if they contradict the state. */
static bool follow(struct study *s, uint64_t addr, const struct frame_state *state, uint32_t like)
{
	bool ok;

	s->trial++;
	ok = arrive(s, addr, keep_state(s, state, like), false);
	while (ok && s->work.n)
		ok = !is_spent(s) && visit(s, &s->nodes.v[s->work.v[--s->work.n]]);
	s->work.n = 0;
	return ok;
}

static struct mark mark_of(const struct study *s)
{
	return (struct mark){ s->journal.n,  s->states.n, s->calls.n,
			      s->switches.n, s->seen,	  s->furthest };
}

static void undo(struct study *s, const struct mark *mark)
{
	while (s->journal.n > mark->journal) {
		const struct undo *entry = &s->journal.v[--s->journal.n];

		s->nodes.v[entry->node].state = entry->state;
		s->nodes.v[entry->node].call_end = entry->call_end;
	}
	s->states.n = mark->states;
	s->calls.n = mark->calls;
	s->switches.n = mark->switches;
	s->seen = mark->seen;
	s->furthest = mark->furthest;
}

/* Searches the paths from an address for another, or with 0 for a return before any call. */
static bool search(struct code *code, uint64_t from, uint64_t to)
{
	ARRAY(uint64_t) next = { 0 };
	struct map seen = { 0 };
	bool found = false;
	struct insn insn;

	array_add(&next, from);
	while (next.n && !found && seen.count < MAX_REACH) {
		uint64_t addr = next.v[--next.n];

		if (map_at(&seen, addr)->value++)
			continue;
		code->budget--;
		insn_decode(&insn, code->arch, &code->bytes, addr);
		if (to)
			found = addr == to || !code_holds(&code->bytes, addr) ||
				(insn.flow == FLOW_JUMP && !insn.is_direct);
		else
			found = insn.flow == FLOW_RETURN;
		if (insn.is_direct && insn.flow != FLOW_CALL)
			array_add(&next, insn.target);
		if (insn.flow < FLOW_CALL ||
		    (insn.flow == FLOW_CALL && to && !start_at(code, addr + insn.size)))
			array_add(&next, addr + insn.size);
	}
	found |= to && next.n;
	array_free(&next);
	map_free(&seen);
	return found;
}

bool code_may_reach(struct code *code, uint64_t from, uint64_t to)
{
	return code->budget < 0 || search(code, from, to);
}

static uint64_t skip_nops(struct study *s, uint64_t addr)
{
	while (!start_at(s->code, addr) && !is_spent(s) && node_at(s, addr)->insn.flow == FLOW_NOP)
		addr += node_at(s, addr)->insn.size;
	return addr;
}

/* Whether one of the first instructions there pushes. */
static bool makes_frame(struct study *s, uint64_t addr)
{
	for (int i = 0; i < 2; i++) {
		const struct insn *insn = &node_at(s, addr)->insn;

		for (const struct effect *e = insn->effects; e < insn->effects + insn->nr_effects;
		     e++)
			if (e->kind == EFFECT_ADD && e->reg == s->arch->sp && e->n < 0)
				return true;
		addr += insn->size;
	}
	return false;
}

static void try_return(struct study *s, uint32_t index)
{
	const struct insn_node call = s->nodes.v[index];
	uint64_t addr = call.addr + call.insn.size, next = skip_nops(s, addr);
	struct frame_state state = s->states.v[call.state];
	struct mark mark = mark_of(s);

	/* x86 code pushes arguments too, so there only padding tells that a function starts. */
	if (start_at(s->code, next) ||
	    ((next != addr || s->arch->link_register) && makes_frame(s, next)))
		return;
	/* The next function would pass for the rest of this one. Compilers call only leaves so. */
	if (is_misaligned(s, &state) && start_at(s->code, s->seed) < START_FUNCTION &&
	    !(call.insn.is_direct && search(s->code, call.insn.target, 0)))
		return;
	/* Nothing runs on past the end of a symbol, so its code may be as odd as it likes. */
	s->is_strict = !s->seen.is_odd && start_at(s->code, s->seed) < START_SYMBOL;
	log_node(s, &s->nodes.v[index]);
	s->nodes.v[index].call_end = CALL_RETURNS;
	frame_state_apply(&state, s->arch, &call.insn);
	if (!follow(s, addr, &state, call.state))
		undo(s, &mark);
}

static bool try_block(struct study *s, uint64_t addr, struct frame_state state, enum need need)
{
	struct mark mark;

	s->seed = addr;
	s->seed_trial = s->trial + 1;
	s->is_strict = false;
	s->seen = (struct evidence){ 0 };
	s->journal.n = s->calls.n = 0;
	mark = mark_of(s);
	if (follow(s, addr, &state, 0)) {
		for (size_t i = 0; i < s->calls.n; i++)
			try_return(s, s->calls.v[i]);
		if (s->seen.confirmed ||
		    (need <= NEED_CALL && s->seen.made_call && !s->seen.is_odd))
			return true;
		if (need == NEED_NOTHING && !s->seen.is_odd &&
		    (!s->seen.open || start_at(s->code, addr) >= START_FUNCTION))
			return true;
	}
	undo(s, &mark);
	return false;
}

/* The states of the nearest indirect jumps, one for each size of frame. */
static size_t nearest_switches(struct study *s, uint64_t addr, struct frame_state *found)
{
	size_t count;

	s->code->budget -= s->switches.n / 16;
	for (count = 0; count < MAX_SWITCHES; count++) {
		uint64_t best = UINT64_MAX;

		for (size_t i = 0; i < s->switches.n; i++) {
			const struct insn_node *node = &s->nodes.v[s->switches.v[i]];
			const struct frame_state *state = &s->states.v[node->state];
			uint64_t distance = node->addr < addr ? addr - node->addr :
								node->addr - addr;
			bool is_new = distance < best;

			for (size_t j = 0; j < count && is_new; j++)
				is_new = memcmp(&found[j].regs[s->arch->sp],
						&state->regs[s->arch->sp], sizeof(struct value));
			if (is_new) {
				best = distance;
				found[count] = *state;
			}
		}
		if (best == UINT64_MAX)
			break;
	}
	return count;
}

static bool try_unreached(struct study *s, uint64_t addr)
{
	bool is_known = start_at(s->code, addr) >= START_FUNCTION, is_past = addr > s->furthest;
	struct frame_state entry, cases[MAX_SWITCHES];
	size_t earlier = s->switches.n, count;
	enum need need;

	frame_state_init(&entry, s->arch);
	if (try_block(s, addr, entry,
		      is_known || (is_past && !earlier) ? NEED_NOTHING : NEED_CALL)) {
		/* Those of the function before are done with. */
		if (is_past && earlier) {
			s->switches.n -= earlier;
			memmove(s->switches.v, s->switches.v + earlier,
				s->switches.n * sizeof(*s->switches.v));
		}
		return true;
	}
	count = nearest_switches(s, addr, cases);
	/* What lies past the function may be the cold part of another, which makes calls too. */
	need = is_past ? NEED_CONFIRMED : count > 1 ? NEED_CALL : NEED_NOTHING;
	for (size_t i = 0; i < count; i++)
		if (try_block(s, addr, cases[i], need))
			return true;
	return false;
}

/* The code at a program's start clears the frame pointer, and has no caller. Returns its end. */
static uint64_t find_program_start(struct study *s)
{
	uint64_t addr = s->low;
	struct frame_state state;
	struct insn insn;

	if (start_at(s->code, addr) != START_PROGRAM)
		return addr;
	frame_state_init(&state, s->arch);
	do {
		insn = node_at(s, addr)->insn;
		frame_state_apply(&state, s->arch, &insn);
		addr += insn.size;
	} while (insn.flow < FLOW_BRANCH && addr - s->low < MAX_ROOT_SIZE);
	if (state.saved[SAVED_FP] || state.regs[s->arch->saved[SAVED_FP]].base == BASE_CALLER)
		return s->low;
	return addr;
}

static void sweep(struct study *s, uint64_t addr)
{
	bool may_start = true;

	while (addr < s->high && !is_spent(s)) {
		struct insn_node node = *node_at(s, addr);
		bool is_filler = node.insn.flow == FLOW_NOP || node.insn.flow >= FLOW_TRAP;

		if (may_start && !node.state && (!is_filler || addr == s->low))
			may_start = try_unreached(s, addr);
		/* After a block that failed its trials, the next one. */
		may_start |= node.state || node.insn.flow >= FLOW_CALL;
		addr += node.insn.flow == FLOW_INVALID ? 1 : node.insn.size;
	}
}

/* Takes over the rule's program. */
static void add_row(struct derived *derived, uint64_t addr, uint64_t function, struct rule rule)
{
	size_t count = derived->rows.n;

	if (count && derived->rows.v[count - 1].function == function &&
	    rule_equal(&derived->rows.v[count - 1].rule, &rule))
		free(rule.program);
	else
		array_add(&derived->rows, ((struct derived_row){ addr, function, rule }));
}

static void add_rows_of(struct derived *derived, const struct study *s,
			const struct insn_node *node, uint64_t function)
{
	struct frame_state state = s->states.v[node->state];
	struct rule rule;

	frame_state_rule(&state, s->arch, &rule);
	if (node->addr >= s->clone_start && node->addr < s->clone_end)
		rule.flags |= RULE_CLONE;
	add_row(derived, node->addr, function, rule);
	if (node->insn.flow != FLOW_CALL)
		return;
	/* A caller is looked up by the last byte of its call, and has only what calls preserve. */
	frame_state_apply(&state, s->arch, &node->insn);
	frame_state_rule(&state, s->arch, &rule);
	if (node->addr + node->insn.size == s->clone_end)
		rule.flags = RULE_OUTERMOST;
	add_row(derived, node->addr + 1, function, rule);
}

/* A function starts where there is no frame, nothing runs in, and no branch leads past. */
static void add_rows(struct derived *derived, const struct study *s, uint64_t addr)
{
	uint64_t function = start_at(s->code, addr) >= START_FUNCTION ? addr : 0, reach = 0;

	while (addr < s->high) {
		uint64_t index = map_get(&s->by_addr, addr);
		const struct insn_node *node = &s->nodes.v[index ? index - 1 : 0];
		bool is_bare;

		if (!index || !node->state) {
			add_row(derived, addr++, 0, (struct rule){ 0 });
			continue;
		}
		is_bare = frame_state_is_bare(&s->states.v[node->state], s->arch);
		if (is_bare && addr > reach)
			function = addr;
		add_rows_of(derived, s, node, function);
		addr += node->insn.size;
		if (node->insn.flow < FLOW_CALL || node->call_end == CALL_RETURNS)
			reach = MAX(reach, addr);
		if (node->insn.is_direct && node->insn.target < s->high &&
		    (node->insn.flow == FLOW_BRANCH || (node->insn.flow == FLOW_JUMP && !is_bare)))
			reach = MAX(reach, node->insn.target);
	}
}

void derive_rules(struct derived *derived, struct code *code, uint64_t low, uint64_t high)
{
	struct study s = { .code = code, .arch = code->arch, .low = low, .high = high };
	uint64_t addr;

	array_resize(&s.states, 1);
	node_at(&s, low);
	addr = find_program_start(&s);
	if (addr != low)
		add_row(derived, low, low, (struct rule){ .flags = RULE_OUTERMOST });
	sweep(&s, addr);
	add_rows(derived, &s, addr);

	map_free(&s.by_addr);
	array_free(&s.nodes);
	array_free(&s.states);
	array_free(&s.journal);
	array_free(&s.work);
	array_free(&s.calls);
	array_free(&s.switches);
}

void derived_free(struct derived *derived)
{
	for (size_t i = 0; i < derived->rows.n; i++)
		free(derived->rows.v[i].rule.program);
	array_free(&derived->rows);
}
