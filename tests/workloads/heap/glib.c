/* Allocates through GLib, whose headers it does without. */
#include "scene.h"

void *g_malloc0(size_t bytes);
void *g_slice_alloc(size_t bytes);
char *g_strdup(const char *text);

FUNCTION void uses_glib(void)
{
	for (int i = 0; i < 100; i++)
		KEEP(g_slice_alloc(40));
	KEEP(g_malloc0(500));
	KEEP(g_strdup("123456789"));
}

int main(void)
{
	uses_glib();
	return KEEP(0);
}
