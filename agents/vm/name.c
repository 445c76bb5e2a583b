// SPDX-License-Identifier: LGPL-2.1-or-later
/* Apart from the rest, which the Lua module has inside under a name of its own. */
#include "agents/common/agent.h"

const char agent_name[] = "libopvm";
