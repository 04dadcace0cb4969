#include "extras/kdt-stacks/trace/sampler.h"

static void on_gap(void *sampler, const struct gap *gap)
{
	struct sampler *self = sampler;
	assembly_break(&self->assembly);
	images_gap(&self->images);
	scheduler_gap(&self->scheduler);
	thread_states_cut(&self->states, gap->ticks.from);
}

static void on_stretch(void *assembly, const struct stretch *stretch)
{
	if (stretch->state == THREAD_BLOCKED && !stretch->cut && !stretch->broken &&
	    stretch->wait_from && stretch->wait_from <= stretch->ticks.to)
		assembly_wait(assembly, stretch->tid,
		              (struct interval){ stretch->wait_from, stretch->ticks.to });
}

void sampler_start(struct sampler *sampler, sample_handler *handler, void *context)
{
	*sampler = (struct sampler){
		.loss = { .context = sampler, .gap = on_gap },
		.states = { .context = &sampler->assembly, .stretch = on_stretch },
		.assembly = { .context = context, .sample = handler, .images = &sampler->images },
	};
}

/* A program that was running before the trace announces only what it loads from now on. */
static void note_dlopen(struct sampler *self, const struct event *event, int32_t pid)
{
	struct image_list *list = images_of(&self->images, pid, event->tid);
	list->overflowed |= list->since == 0 && !list->is_listed;
}

void sampler_event(struct sampler *sampler, const struct event *event, const struct owner *owner)
{
	struct step step;
	int32_t pid = owner ? owner->pid : NO_PID;
	loss_event(&sampler->loss, event);
	assembly_event(&sampler->assembly, event, owner);
	if (images_want(event->id))
		images_event(&sampler->images, event, pid);
	else if (id_event(event->id) == ID_DLOPEN)
		note_dlopen(sampler, event, pid);
	if (scheduler_wants(event->id) && scheduler_step(&sampler->scheduler, event, &step))
		thread_states_step(&sampler->states, &step);
}

void sampler_clear(struct sampler *sampler)
{
	thread_states_cut(&sampler->states, sampler->loss.last_ticks);
	images_clear(&sampler->images);
	loss_clear(&sampler->loss);
	sampler_start(sampler, sampler->assembly.sample, sampler->assembly.context);
}
