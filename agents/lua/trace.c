// SPDX-License-Identifier: LGPL-2.1-or-later
#include "agents/lua/vm.h"

void oplua_trace_start(OP_UNUSED struct oplua_vm *vm, OP_UNUSED lua_State *L)
{
}

void oplua_trace_event(OP_UNUSED struct oplua_vm *vm, OP_UNUSED lua_State *L,
		       OP_UNUSED const lua_Debug *event)
{
}

void oplua_trace_release(OP_UNUSED struct oplua_vm *vm)
{
}
